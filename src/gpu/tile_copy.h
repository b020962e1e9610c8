/* A block's tile, and its copy between the arrays and shared memory.
 *
 * A tile is some steps of some adjacent rows. In shared memory it is a 2-D array in the order of
 * the input, so that adjacent threads copy adjacent addresses: a line is one step of all the rows
 * if is_columns, and otherwise one row. With is_multi_axis, the rows or the steps run over several
 * axes of the array, and each element's address is computed separately. */
#pragma once

#include "gpu/elements.h"

struct tile {
    index_t first_row, first_step;
    int row_count, step_count;
    int index; /* among the tiles of its rows, in the order of the scan */
};

/* The tiles of a band of adjacent row groups are numbered together, step by step. The tiles that a
 * look-back waits for therefore have lower numbers, or with is_backward the later ones do. */
INLINE tile locate_tile(const geometry &g, unsigned work_index, bool is_backward) {
    unsigned band_index = work_index / g.band_width, position = band_index % g.tile_count;
    unsigned group = band_index / g.tile_count * g.band_width + work_index % g.band_width;
    index_t first_in_line = (index_t)(group % g.groups_per_line) * g.tile_rows;
    int tile_steps = g.items_per_thread * get_row_threads(g);
    tile t;
    t.index = is_backward ? g.tile_count - 1 - position : position;
    t.first_row = group / g.groups_per_line * g.line_size + first_in_line;
    t.row_count = group < g.group_count ? min_index(g.tile_rows, g.line_size - first_in_line) : 0;
    t.first_step = (index_t)(g.is_reversed ? g.tile_count - 1 - t.index : t.index) * tile_steps;
    t.step_count = min_index(tile_steps, g.step_count - t.first_step);
    return t;
}

/* A tile of one array, as lines of elements with strides in bytes. */
struct tile_lines {
    char *data;
    index_t line_stride, element_stride;
    unsigned line_count, line_size, pitch;
};

INLINE tile_lines get_tile_lines(kernel_params p, tile t, int array) {
    char *data = get_row_address(p, array, t.first_row) + get_step_offset(p, array, t.first_step);
    index_t row_stride = p.g.axes[0].strides[array],
            step_stride = p.g.axes[p.g.row_axis_count].strides[array];
    if (p.g.is_columns)
        return {data,
                step_stride,
                row_stride,
                (unsigned)t.step_count,
                (unsigned)t.row_count,
                (unsigned)p.g.pitch};
    return {data,
            row_stride,
            step_stride,
            (unsigned)t.row_count,
            (unsigned)t.step_count,
            (unsigned)p.g.pitch};
}

/* Lines with no gaps, in the array or in shared memory, are copied as one. */
INLINE tile_lines merge_lines(tile_lines lines) {
    if (lines.line_size == lines.pitch &&
        lines.line_stride == lines.line_size * lines.element_stride)
        lines.line_size *= lines.line_count, lines.line_count = 1;
    return lines;
}

/* Calls visit(line, index) for this thread's share of line_count lines of `size` items. */
template <int UNROLL_FACTOR = 4, class Visitor>
INLINE void for_each_in_lines(unsigned line_count, unsigned size, Visitor visit) {
    if (UNROLL_FACTOR > 1 && line_count == 1) {
        _Pragma("unroll 4") for (unsigned i = threadIdx.x; i < size; i += blockDim.x) visit(0u, i);
        return;
    }
    unsigned reciprocal = 0x80000000u / size + 1; /* exact for the indices of any tile */
    _Pragma("unroll UNROLL_FACTOR") for (unsigned i = threadIdx.x; i < size * line_count;
                                         i += blockDim.x) {
        unsigned line = __umulhi(2 * i, reciprocal);
        visit(line, i - line * size);
    }
}

/* Copies a packet or a single element, converting it if it is narrow. */
template <bool IS_STORE, class Element>
INLINE void copy_item(packet<Element> *global, native_element *shared) {
    typedef packet<native_element> native_packet;
    if constexpr (sizeof(Element) == sizeof(number) && !IS_STORE) {
        start_copy((native_packet *)shared, global);
    } else {
        packet<Element> item;
        if (!IS_STORE)
            item = *global;
        UNROLLED for (int first = 0; first < item.SIZE; first += native_packet::SIZE) {
            native_packet converted;
            if (IS_STORE)
                converted = *(native_packet *)(shared + first);
            UNROLLED for (int i = 0; i < converted.SIZE; i++) {
                if (IS_STORE)
                    from_number(item.elements[first + i], converted.elements[i].value);
                else
                    converted.elements[i].value = to_number(item.elements[first + i]);
            }
            if (!IS_STORE)
                *(native_packet *)(shared + first) = converted;
        }
        if (IS_STORE)
            *global = item;
    }
}

template <bool IS_STORE, class Element>
INLINE void copy_item(Element *global, native_element *shared) {
    if constexpr (IS_STORE)
        from_number(*global, shared->value);
    else if constexpr (sizeof(Element) == sizeof(number))
        start_copy(shared, global);
    else
        shared->value = to_number(*global);
}

template <bool IS_STORE, class Element>
INLINE void copy_lines(tile_lines lines, native_element *shared) {
    const unsigned size = packet<Element>::SIZE;
    bool are_lines_aligned =
        lines.line_count == 1 ||
        (lines.line_stride % PACKET_BYTES == 0 && lines.pitch % packet<native_element>::SIZE == 0);
    if (lines.element_stride == sizeof(Element) && (word_t)lines.data % PACKET_BYTES == 0 &&
        lines.line_size % size == 0 && are_lines_aligned) {
        for_each_in_lines(lines.line_count, lines.line_size / size, [&](unsigned line, unsigned i) {
            copy_item<IS_STORE>((packet<Element> *)(lines.data + line * lines.line_stride) + i,
                                shared + line * lines.pitch + i * size);
        });
    } else {
        for_each_in_lines(lines.line_count, lines.line_size, [&](unsigned line, unsigned i) {
            copy_item<IS_STORE>(
                (Element *)(lines.data + line * lines.line_stride + i * lines.element_stride),
                shared + line * lines.pitch + i);
        });
    }
}

/* Calls visit(address, shared element) for this thread's share of a tile, for any strides. */
template <class Visitor>
INLINE void for_each_element(kernel_params p, tile t, int array, native_element *shared,
                             Visitor visit) {
    tile_lines lines = get_tile_lines(p, t, array);
    for_each_in_lines<1>(lines.line_count, lines.line_size, [&](unsigned line, unsigned i) {
        char *address = lines.data + line * lines.line_stride + i * lines.element_stride;
        if (p.g.is_multi_axis)
            address = get_row_address(p, array, t.first_row + (p.g.is_columns ? i : line)) +
                      get_step_offset(p, array, t.first_step + (p.g.is_columns ? line : i));
        visit(address, shared + line * lines.pitch + i);
    });
}

/* A load completes at wait_for_copies. */
template <bool IS_STORE>
INLINE void copy_tile(kernel_params p, tile t, int array, native_element *shared) {
    if (t.step_count == 0)
        return;
    with_element_type(p.g.storage[array], [&](auto e) {
        if (p.g.is_multi_axis)
            for_each_element(p, t, array, shared, [&](char *address, native_element *element) {
                copy_item<IS_STORE>((decltype(e) *)address, element);
            });
        else
            copy_lines<IS_STORE, decltype(e)>(merge_lines(get_tile_lines(p, t, array)), shared);
    });
}

/* The inputs, and then the outputs, occupy consecutive buffers in the order of their declaration.
 */
INLINE int get_buffer_index(int operand) {
    int index = 0;
    FOR_EACH_OPERAND(k, has_role(operand, STEP_OUTPUT) ? STEP_OUTPUT : STEP_INPUTS)
    index += k < operand;
    return index;
}

INLINE native_element *get_buffer(const geometry &g, int buffer_index) {
    return (native_element *)(get_shared_memory() + WARP_AGGREGATE_BYTES) +
           buffer_index * g.buffer_size;
}

/* Replaces the masked elements of the operands that have `roles` with their identities. */
INLINE void apply_mask(kernel_params p, tile t, int roles) {
    if (KERNEL_KIND != REDUCTION || !p.a.arrays[WHERE] || t.step_count == 0)
        return;
    for_each_element(
        p, t, WHERE, get_buffer(p.g, 0), [&](char *is_included, native_element *element) {
            if (!*is_included)
                FOR_EACH_OPERAND(k, roles)
            element[get_buffer_index(k) * p.g.buffer_size].value = get_operand_identity(k);
        });
    __syncthreads();
}

INLINE void start_tile_load(kernel_params p, tile t, int roles) {
    FOR_EACH_OPERAND(k, roles) copy_tile<false>(p, t, k, get_buffer(p.g, get_buffer_index(k)));
}

INLINE void finish_tile_load(kernel_params p, tile t) {
    wait_for_copies();
    __syncthreads();
    apply_mask(p, t, STEP_INPUTS);
}

INLINE void store_tile(kernel_params p, tile t) {
    __syncthreads();
    apply_mask(p, t, STEP_OUTPUT);
    FOR_EACH_OPERAND(k, STEP_OUTPUT) copy_tile<true>(p, t, k, get_buffer(p.g, get_buffer_index(k)));
}
