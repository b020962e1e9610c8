/* The consecutive steps of one row that a thread owns in shared memory, and its loops over them. */
#pragma once

#include "gpu/tile_copy.h"

#define FOR_EACH_ITEM(i, count) _Pragma("unroll 4") for (int i = 0; i < (count); i++)

/* A thread has an odd number of items, so that the threads of a warp use different banks. */
struct thread_items {
    native_element *first; /* in buffer 0 */
    int stride, buffer_size, count;
    index_t first_step; /* in the array */

    __forceinline__ number &at(int buffer_index, int i) const {
        return first[buffer_index * buffer_size + i * stride].value;
    }

    __forceinline__ operands load(int i) const {
        operands op = get_identities();
        FOR_EACH_OPERAND(k, STEP_INPUTS) * get_operand(&op, k) = at(get_buffer_index(k), i);
        return op;
    }

    __forceinline__ void store(int i, operands op) const {
        FOR_EACH_OPERAND(k, STEP_OUTPUT) at(get_buffer_index(k), i) = *get_operand(&op, k);
    }
};

/* In a reversed scan the tile is still in the order of memory, and is read from its end. */
INLINE thread_items get_thread_items(const geometry &g, tile t, int row_index) {
    int rank = get_thread_rank(g);
    int start = (g.is_reversed ? get_row_threads(g) - 1 - rank : rank) * g.items_per_thread;
    int count = row_index < t.row_count ? max(0, min(g.items_per_thread, t.step_count - start)) : 0;
    start += g.is_reversed ? count - 1 : 0;
    int offset = g.is_columns ? start * g.pitch + row_index : row_index * g.pitch + start;
    int stride = (g.is_columns ? g.pitch : 1) * (g.is_reversed ? -1 : 1);
    return {get_buffer(g, 0) + offset, stride, g.buffer_size, count, t.first_step + start};
}

/* `Items` has a `count` and a `load`. */
template <class Items> INLINE aggregate reduce_items(const Items &items) {
#if HAS_SHIFTED_SUM
    const operands identities = get_identities();
    shift_candidate max_x = get_shift_candidate(&identities);
    FOR_EACH_ITEM(i, items.count) {
        operands op = items.load(i);
        max_x = choose_candidate(get_shift_candidate(&op), max_x);
    }
    shifted_sum sum = start_sum(max_x);
    FOR_EACH_ITEM(i, items.count) {
        operands op = items.load(i);
        sum = add_term(sum, compute_exp_term(sum.shift, &op), &op);
    }
    if (aggregate result; !try_finish_sum(sum, max_x, &result))
        return result;
#endif
    aggregate result = get_identity();
    ROLLED for (int i = 0; i < items.count; i++) {
        operands op = items.load(i);
        result = accumulate(result, &op);
    }
    return result;
}
