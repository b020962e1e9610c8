/* Scans and reductions over all the threads and tiles of a row. Every thread of the block must call
 * them. */
#pragma once

#include "gpu/look_back.h"
#include "gpu/tile_copy.h"

/* One of a tile's rows, as seen by one of its threads. */
struct tile_row {
    kernel_params p;
    tile t;
    int index; /* within the tile */

    __forceinline__ bool exists() const { return index < t.row_count; }
    __forceinline__ index_t get_array_row() const { return t.first_row + index; }
    __forceinline__ int get_lanes_log2() const {
        return min(get_row_threads_log2(p.g), (int)WARP_SIZE_LOG2);
    }
    __forceinline__ bool has_several_tiles() const { return !HAS_SHORT_ROWS && p.g.tile_count > 1; }
};

/* The prefix trees of all the rows come first, and then the suffix trees. */
template <class Monoid> INLINE auto get_tree(tile_row row) {
    auto *trees = (tree_node<aggregate> *)row.p.a.tree +
                  Monoid::IS_BACKWARD * row.p.g.row_count * row.p.g.node_count;
    auto *tree =
        (tree_node<typename Monoid::type> *)trees + row.get_array_row() * row.p.g.node_count;
    return row.exists() ? tree : nullptr;
}

template <class Monoid, class T>
INLINE T look_back(look_back_mode mode, tile_row row, T tile_aggregate) {
    unsigned count = row.p.g.tile_count;
    return look_back<Monoid>(mode, row.get_lanes_log2(), get_tree<Monoid>(row), count,
                             flip_index(row.t.index, count, Monoid::IS_BACKWARD), tile_aggregate);
}

/* Returns the aggregate of the steps before this thread's. With PUBLISH_ONLY it returns that of the
 * whole row instead, which is valid only in the row's last tile. With READ_ONLY, the row's first
 * warp passes the aggregate of the earlier tiles in tile_prefix. */
template <class Monoid, class T>
INLINE T scan_row(tile_row row, T value, look_back_mode mode, T tile_prefix = {}) {
    bool is_reduction = mode == PUBLISH_ONLY, has_look_back = row.has_several_tiles();
    if (HAS_SHORT_ROWS)
        return is_reduction ? value : Monoid::identity();
    lane_group lanes = {1 << row.get_lanes_log2(), Monoid::IS_BACKWARD},
               forward_lanes = {lanes.count, false};
    T inclusive = scan_lanes<Monoid>(lanes, value, lanes.count);
    T total = shuffle(lanes, inclusive, lanes.count - 1),
      result = is_reduction ? total : Monoid::identity();

    /* A row of several warps leaves their aggregates to its first warp, which alone looks back. */
    int warp_count = get_row_threads(row.p.g) / WARP_SIZE, warp_rank = 0,
        lane = get_rank(forward_lanes);
    T *warps = (T *)(get_shared_memory() + Monoid::IS_BACKWARD * WARP_AGGREGATE_BYTES / 2) +
               row.index * warp_count;
    if (warp_count > 1) {
        warp_rank =
            flip_index(get_thread_rank(row.p.g) / WARP_SIZE, warp_count, Monoid::IS_BACKWARD);
        if (lane == 0)
            warps[warp_rank] = total;
        __syncthreads();
        if (warp_rank == 0) {
            T scanned = scan_lanes<Monoid>(
                forward_lanes, lane < warp_count ? warps[lane] : Monoid::identity(), warp_count);
            total = shuffle(forward_lanes, scanned, warp_count - 1);
            result = is_reduction ? total : make_exclusive<Monoid>(forward_lanes, scanned);
        }
    }
    if (has_look_back && warp_rank == 0) {
        if (mode != READ_ONLY)
            tile_prefix = look_back<Monoid>(mode, row, total);
        result =
            is_reduction || warp_count > 1 ? Monoid::combine(tile_prefix, result) : tile_prefix;
    }
    if (warp_count > 1) {
        if (warp_rank == 0 && lane < warp_count)
            warps[lane] = result;
        __syncthreads();
        result = warps[warp_rank];
    }
    if (is_reduction)
        return result;
    T exclusive = make_exclusive<Monoid>(lanes, inclusive);
    return has_look_back || warp_count > 1 ? Monoid::combine(result, exclusive) : exclusive;
}

/* Whether this thread is the one that holds the result of a reduction and should store it. */
template <class Monoid> INLINE bool holds_row_total(tile_row row) {
    return row.exists() && get_thread_rank(row.p.g) == 0 &&
           flip_index(row.t.index, row.p.g.tile_count, Monoid::IS_BACKWARD) ==
               row.p.g.tile_count - 1;
}

/* The aggregate of the row's other chunks on one side, which Dask supplies to the later stages. */
template <class Monoid> INLINE typename Monoid::type load_chunk_aggregate(tile_row row) {
    const int array = Monoid::IS_BACKWARD ? SUFFIX : PREFIX;
    if (!row.p.a.arrays[array] || !row.exists())
        return Monoid::identity();
    return load_aggregate<typename Monoid::type>(
        row.p, array, get_row_address(row.p, array, row.get_array_row()));
}
