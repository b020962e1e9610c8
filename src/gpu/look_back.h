/* Passes aggregates between the tiles of a row, within one launch.
 *
 * Each row has a tree, whose radix is the row's lanes in a warp. Level 0 has a node for each tile,
 * and each higher node is published by the last of the tiles that it covers. A tile's prefix is one
 * warp reduction on each level. The shape of the tree is fixed, so results do not depend on timing,
 * and no tile waits for a chain of others. A tile waits only for blocks with lower indices, which
 * have already started.
 */
#pragma once

#include "gpu/warp_scan.h"

/* The launch fills the tree with this, which is a NaN. Each 64-bit word is read and written
 * atomically, so it is its own ready flag and needs no fence. */
static const word_t UNPUBLISHED = ~0ull;

enum { FIELDS_PER_WORD = sizeof(word_t) / sizeof(vec) };

template <class T> struct tree_node {
    enum { WORD_COUNT = (FIELD_COUNT(T) + FIELDS_PER_WORD - 1) / FIELDS_PER_WORD };
    volatile word_t words[WORD_COUNT];
};

/* A value that happens to equal UNPUBLISHED becomes another NaN. */
template <class T> INLINE void publish(tree_node<T> *node, T value) {
    word_t words[tree_node<T>::WORD_COUNT] = {};
    UNROLLED for (int f = 0; f < FIELD_COUNT(T); f++) words[f / FIELDS_PER_WORD] |=
        (word_t)to_bits(((vec *)&value)[f]) << f % FIELDS_PER_WORD * PRECISION;
    UNROLLED for (int i = 0; i < tree_node<T>::WORD_COUNT; i++) node->words[i] =
        words[i] - (words[i] == UNPUBLISHED);
}

template <class T> INLINE T wait_for_node(const tree_node<T> *node) {
    word_t words[tree_node<T>::WORD_COUNT];
    for (bool is_ready = false; !is_ready; yield_while_waiting()) {
        is_ready = true;
        UNROLLED for (int i = 0; i < tree_node<T>::WORD_COUNT; i++) {
            words[i] = node->words[i];
            is_ready &= words[i] != UNPUBLISHED;
        }
    }
    T value;
    UNROLLED for (int f = 0; f < FIELD_COUNT(T); f++)((vec *)&value)[f] =
        from_bits((bits)(words[f / FIELDS_PER_WORD] >> f % FIELDS_PER_WORD * PRECISION));
    return value;
}

enum look_back_mode {
    PUBLISH_AND_SCAN, /* returns the aggregate of the earlier tiles */
    PUBLISH_ONLY,     /* the same, but only in the last tile */
    READ_ONLY,        /* the same in every tile, from a tree that other blocks publish */
};

/* Called by all the lanes of a row in one warp, with the tile's aggregate in each. `tree` is null
 * for a row beyond the end of the array. The root is the row's last node. */
template <class Monoid, class T>
INLINE T look_back(look_back_mode mode, int radix_log2, tree_node<T> *tree, unsigned tile_count,
                   unsigned index, T tile_aggregate) {
    T prefix = Monoid::identity();
    int radix = 1 << radix_log2;
    lane_group lanes = {radix, false};
    int lane = get_rank(lanes);
    bool is_last = true, is_publisher = mode != READ_ONLY && tree && lane == 0;
    if (is_publisher)
        publish(tree + index, tile_aggregate);
    unsigned level_start = 0;
    ROLLED for (unsigned count = tile_count; count > 1;) {
        int sibling_count = index & (radix - 1);
        is_last &= sibling_count == radix - 1 || index == count - 1;
        if (mode == PUBLISH_ONLY && !is_last)
            break;
        if (sibling_count > 0) {
            T sibling = Monoid::identity();
            if (tree && lane < sibling_count)
                sibling = wait_for_node(tree + level_start + index - sibling_count + lane);
            sibling = shuffle(lanes, scan_lanes<Monoid>(lanes, sibling, sibling_count),
                              sibling_count - 1);
            prefix = Monoid::combine(sibling, prefix);
        }
        level_start += count, index >>= radix_log2, count = (count + radix - 1) >> radix_log2;
        if (is_last && is_publisher)
            publish(tree + level_start + index, Monoid::combine(prefix, tile_aggregate));
    }
    return prefix;
}
