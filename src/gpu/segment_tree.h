/* Carries aggregates between the threads of a segmented call, in a fixed order.
 *
 * A *position* is a step in the order of the sorted labels. A leaf of the tree covers
 * items_per_thread positions, and any other node covers SEGMENT_TREE_RADIX nodes. In the forward
 * tree a node holds the aggregate of its positions that have its last label; in the backward tree,
 * of those that have its first. Each level is built by a launch of its own. A node whose
 * segment ends with it is never used, and may hold anything. */
#pragma once

#include "gpu/warp_scan.h"

enum { SEGMENT_TREE_RADIX = 8 };

struct tree_level {
    index_t first_node, node_count, node_size;

    __forceinline__ tree_level get_parent() const {
        return {first_node + node_count, (node_count - 1) / SEGMENT_TREE_RADIX + 1,
                node_size * SEGMENT_TREE_RADIX};
    }
};

INLINE tree_level get_level(const geometry &g, int index) {
    tree_level level = {0, (g.step_count - 1) / g.items_per_thread + 1, g.items_per_thread};
    ROLLED for (; index > 0; index--) level = level.get_parent();
    return level;
}

/* The tree of one row. The forward trees of all the rows come first in memory. */
template <class Monoid> struct segment_tree {
    typedef typename Monoid::type T;
    kernel_params p;
    index_t row;

    __forceinline__ T &at(tree_level level, index_t node) const {
        T *nodes =
            (T *)((aggregate *)p.a.tree + Monoid::IS_BACKWARD * p.g.row_count * p.g.node_count);
        return nodes[(level.first_node + node) * p.g.row_count + row];
    }

    __forceinline__ index_t get_label(tree_level level, index_t node) const {
        index_t first = node * level.node_size;
        return p.a
            .labels[Monoid::IS_BACKWARD ? first
                                        : min_index(first + level.node_size, p.g.step_count) - 1];
    }

    /* Combines into *total the earlier siblings of `node` that have `label`. Returns whether all
     * of them do, so that the segment may start before them. */
    __forceinline__ bool add_siblings(tree_level level, index_t node, index_t label,
                                      T *total) const {
        int rank = (int)(node % SEGMENT_TREE_RADIX);
        int count = Monoid::IS_BACKWARD
                        ? (int)min_index(SEGMENT_TREE_RADIX - 1 - rank, level.node_count - 1 - node)
                        : rank;
        ROLLED for (int i = 0; i < count; i++) {
            node += Monoid::IS_BACKWARD ? 1 : -1;
            if (get_label(level, node) != label)
                return false;
            *total = Monoid::combine(at(level, node), *total);
        }
        return true;
    }

    __forceinline__ void build_node(int level_index, index_t node) const {
        tree_level children = get_level(p.g, level_index - 1);
        index_t child = node * SEGMENT_TREE_RADIX;
        if (!Monoid::IS_BACKWARD)
            child = min_index(child + SEGMENT_TREE_RADIX, children.node_count) - 1;
        T total = at(children, child);
        add_siblings(children, child, get_label(children, child), &total);
        at(children.get_parent(), node) = total;
    }

    /* The aggregate of the positions with `label` in the leaves before `leaf`. */
    __forceinline__ T look_back(index_t leaf, index_t label) const {
        T total = Monoid::identity();
        ROLLED for (tree_level level = get_level(p.g, 0);
                    level.node_count > 1 && add_siblings(level, leaf, label, &total);
                    level = level.get_parent()) leaf /= SEGMENT_TREE_RADIX;
        return total;
    }
};
