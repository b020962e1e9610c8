/* Scans over the threads of a row within one warp, by shuffles, for any monoid. */
#pragma once

#include "gpu/intrinsics.h"
#include "gpu/params.h"

/* A monoid has a type, an identity, and combine(a, b), where a comes first in its direction. */
struct prefix_monoid {
    typedef aggregate type;
    static const bool IS_BACKWARD = false;
    INLINE type identity() { return get_identity(); }
    INLINE type combine(type a, type b) { return ::combine(a, b); }
};

#if KERNEL_KIND == SCAN_GRADIENT
struct suffix_monoid {
    typedef suffix_aggregate type;
    static const bool IS_BACKWARD = true;
    INLINE type identity() { return get_suffix_identity(); }
    INLINE type combine(type a, type b) { return combine_suffixes(a, b); }
};
#endif

/* The threads of one row that are in one warp: `count` adjacent lanes, a power of two. Their ranks
 * count in the direction of the scan. Every lane of the warp must call the functions below. */
struct lane_group {
    int count;
    bool is_backward;
};

/* Converts between an index and its rank. */
INLINE int flip_index(int index, int count, bool is_backward) {
    return is_backward ? count - 1 - index : index;
}

INLINE int get_rank(lane_group lanes) {
    return flip_index(threadIdx.x & (lanes.count - 1), lanes.count, lanes.is_backward);
}

template <class T> INLINE T shuffle(lane_group lanes, T value, int source_rank) {
    int source = flip_index(source_rank, lanes.count, lanes.is_backward);
    vec *fields = (vec *)&value;
    UNROLLED for (int f = 0; f < FIELD_COUNT(T); f++) fields[f] =
        from_bits(__shfl_sync(0xffffffff, to_bits(fields[f]), source, lanes.count));
    return value;
}

/* Kogge and Stone's inclusive scan over the first `count` ranks. */
template <class Monoid, class T> INLINE T scan_lanes(lane_group lanes, T value, int count) {
    int rank = get_rank(lanes);
    ROLLED for (int distance = 1; distance < count; distance *= 2) {
        T previous = shuffle(lanes, value, rank - distance);
        if (rank >= distance)
            value = Monoid::combine(previous, value);
    }
    return value;
}

template <class Monoid, class T> INLINE T make_exclusive(lane_group lanes, T inclusive) {
    T previous = shuffle(lanes, inclusive, get_rank(lanes) - 1);
    return get_rank(lanes) > 0 ? previous : Monoid::identity();
}
