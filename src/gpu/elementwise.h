/* The CUDA driver of elementwise kernels, whose elements are its rows. Included after the kernel.
 *
 * A block takes tile_rows consecutive elements. */
#pragma once

#include "gpu/elements.h"

/* Whether each operand has the type Element, and is either an aligned array with no gaps or, for an
 * input, a single broadcast value. */
template <class Element> INLINE bool can_use_packets(kernel_params p) {
    bool result = !p.a.arrays[WHERE] && p.g.row_axis_count == 1;
    FOR_EACH_OPERAND(k, ~0) {
        index_t stride = p.g.axes[0].strides[k];
        result &= (stride == sizeof(Element) && (word_t)p.a.arrays[k] % PACKET_BYTES == 0 &&
                   p.g.storage[k] == p.g.storage[OPERAND_COUNT - 1]) ||
                  (stride == 0 && has_role(k, STEP_INPUTS));
    }
    return result;
}

template <class Element> INLINE void run_on_packet(kernel_params p, index_t first) {
    const int SIZE = packet<Element>::SIZE;
    operands ops[SIZE] = {};
    FOR_EACH_OPERAND(k, STEP_INPUTS) {
        if (p.g.axes[0].strides[k] == 0) {
            number value = load_element(p.g.storage[k], p.a.arrays[k]);
            UNROLLED for (int i = 0; i < SIZE; i++) * get_operand(&ops[i], k) = value;
        } else {
            packet<Element> input = *(packet<Element> *)((Element *)p.a.arrays[k] + first);
            UNROLLED for (int i = 0; i < SIZE; i++) * get_operand(&ops[i], k) =
                to_number(input.elements[i]);
        }
    }
    UNROLLED for (int i = 0; i < SIZE; i++) compute_outputs(compute_intermediate(&ops[i]), &ops[i]);
    FOR_EACH_OPERAND(k, STEP_OUTPUT) {
        packet<Element> output;
        UNROLLED for (int i = 0; i < SIZE; i++)
            from_number(output.elements[i], *get_operand(&ops[i], k));
        *(packet<Element> *)((Element *)p.a.arrays[k] + first) = output;
    }
}

/* As in a ufunc, a masked output keeps its old value. */
INLINE void run_on_element(kernel_params p, index_t index) {
    if (p.a.arrays[WHERE] && !*get_row_address(p, WHERE, index))
        return;
    operands op = get_identities();
    FOR_EACH_OPERAND(k, STEP_INPUTS) * get_operand(&op, k) =
        load_element(p.g.storage[k], get_row_address(p, k, index));
    compute_outputs(compute_intermediate(&op), &op);
    FOR_EACH_OPERAND(k, STEP_OUTPUT)
    store_element(p.g.storage[k], get_row_address(p, k, index), *get_operand(&op, k));
}

ENTRY_POINT(MIN_BLOCKS) run_kernel(KERNEL_ARGUMENT addresses a, KERNEL_ARGUMENT geometry g) {
    kernel_params p = {a, g};
    index_t first = (index_t)blockIdx.x * g.tile_rows;
    int count = min_index(g.tile_rows, g.row_count - first), packed_count = 0;
    with_element_type(g.storage[OPERAND_COUNT - 1], [&](auto e) {
        const int SIZE = packet<decltype(e)>::SIZE;
        packed_count = can_use_packets<decltype(e)>(p) ? count / SIZE * SIZE : 0;
        ROLLED for (int i = threadIdx.x * SIZE; i < packed_count; i += blockDim.x * SIZE)
            run_on_packet<decltype(e)>(p, first + i);
    });
    ROLLED for (int i = packed_count + threadIdx.x; i < count; i += blockDim.x)
        run_on_element(p, first + i);
}
