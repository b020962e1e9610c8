/* The CUDA driver of logdotexp for stacks of matrices. Included after the kernel.
 *
 * A block computes a square of tile_rows by tile_rows entries, one for each thread, so that each
 * element that it loads serves tile_rows of them. Row axis 0 runs over the columns, axis 1 over the
 * rows, and the others over the stack. In the stage DOWNSWEEP it recomputes only the NaN entries.
 */
#pragma once

#include "gpu/thread_items.h"

enum { INDEX_OF_A, INDEX_OF_B, INDEX_OF_Y };

struct product_items {
    const native_element *a, *b;
    int count;

    __forceinline__ operands load(int i) const { return {.a = a[i].value, .b = b[i].value}; }
};

/* Copies `count` steps of tile_rows rows of a or columns of b. Those out of range repeat the last.
 */
INLINE void load_panel(kernel_params p, int operand, const char *matrix, index_t first,
                       index_t first_step, int count) {
    const axis &along = p.g.axes[operand == INDEX_OF_A];
    index_t step_stride = p.g.axes[p.g.row_axis_count].strides[operand];
    bool are_steps_inner = llabs(step_stride) <= llabs(along.strides[operand]);
    unsigned size = p.g.tile_rows;
    for_each_in_lines(are_steps_inner ? size : count, are_steps_inner ? count : size,
                      [&](unsigned line, unsigned i) {
                          unsigned index = are_steps_inner ? line : i,
                                   step = are_steps_inner ? i : line;
                          const char *address =
                              matrix +
                              min_index(first + index, along.size - 1) * along.strides[operand] +
                              (first_step + step) * step_stride;
                          get_buffer(p.g, operand)[index * p.g.pitch + step].value =
                              load_element(p.g.storage[operand], address);
                      });
}

ENTRY_POINT(MIN_BLOCKS) run_kernel(KERNEL_ARGUMENT addresses a, KERNEL_ARGUMENT geometry g) {
    kernel_params p = {a, g};
    index_t column_count = g.axes[0].size, row_count = g.axes[1].size;
    unsigned square = blockIdx.x % g.group_count, size = g.tile_rows;
    index_t first_column = (index_t)(square % g.groups_per_line) * size,
            first_row = (index_t)(square / g.groups_per_line) * size;
    index_t column = first_column + threadIdx.x % size, row = first_row + threadIdx.x / size;
    char *matrices[OPERAND_COUNT];
    FOR_EACH_OPERAND(k, ~0)
    matrices[k] =
        a.arrays[k] + get_offset(g, k, 2, g.row_axis_count - 2, blockIdx.x / g.group_count);

    char *entry = matrices[INDEX_OF_Y] + column * g.axes[0].strides[INDEX_OF_Y] +
                  row * g.axes[1].strides[INDEX_OF_Y];
    bool is_needed = column < column_count && row < row_count &&
                     (STAGE == WHOLE || is_nan(load_element(g.storage[INDEX_OF_Y], entry)));
    if (!__syncthreads_or(is_needed))
        return;
    aggregate total = get_identity();
    for (index_t step = 0; step < g.step_count; step += g.items_per_thread) {
        int count = min_index(g.items_per_thread, g.step_count - step);
        load_panel(p, INDEX_OF_A, matrices[INDEX_OF_A], first_row, step, count);
        load_panel(p, INDEX_OF_B, matrices[INDEX_OF_B], first_column, step, count);
        __syncthreads();
        product_items items = {get_buffer(g, INDEX_OF_A) + threadIdx.x / size * g.pitch,
                               get_buffer(g, INDEX_OF_B) + threadIdx.x % size * g.pitch, count};
        if (is_needed)
            total = combine(total, reduce_items(items));
        __syncthreads();
    }
    operands op = get_identities();
    finalize(total, &op);
    if (is_needed)
        store_element(g.storage[INDEX_OF_Y], entry, op.y);
}
