/* Moves a kernel's operands between a tile and registers. Included after the kernel. */
#pragma once

#include "drivers/dispatch_table.h"
#include "kernels/common/defaults.h"

#define STEP_OPERANDS (STEP_INPUTS | STEP_OUTPUT)

/* The set of operands that have one of `roles`, as a constant expression. */
#define DECLARE_INDEX(name, role, identity) INDEX_OF_##name,
enum { OPERANDS(DECLARE_INDEX) };
#define OR_IF_STEP_INPUT(name, role, identity) | (role & STEP_INPUTS ? OPERAND(INDEX_OF_##name) : 0)
#define OR_IF_STEP_OUTPUT(name, role, identity) \
    | (role == STEP_OUTPUT ? OPERAND(INDEX_OF_##name) : 0)
#define OR_IF_ROW_INPUT(name, role, identity) | (role == ROW_INPUT ? OPERAND(INDEX_OF_##name) : 0)
#define OR_IF_ROW_OUTPUT(name, role, identity) | (role == ROW_OUTPUT ? OPERAND(INDEX_OF_##name) : 0)
enum {
    STEP_INPUT_SET = 0 OPERANDS(OR_IF_STEP_INPUT),
    STEP_OUTPUT_SET = 0 OPERANDS(OR_IF_STEP_OUTPUT),
    ROW_INPUT_SET = 0 OPERANDS(OR_IF_ROW_INPUT),
    ROW_OUTPUT_SET = 0 OPERANDS(OR_IF_ROW_OUTPUT),
};

/* The processor overlaps the exps of several steps best if their sums and stores all come after
 * them. More operands leave registers for fewer steps. */
enum {
    UNROLL_FACTOR = LANES == 1 || COMPLEX             ? 1
    : STEP_INPUT_COUNT > 1 && !SKIPS_NEGLIGIBLE_TERMS ? 2
                                                      : 4
};

/* The views of one panel, or of one row of a ROWWISE tile. As a local copy they stay in registers,
 * where the compiler would reload the tile's after every store. */
typedef struct {
    tile_view operands[OPERAND_COUNT], prefetch_views[OPERAND_COUNT];
} panel;

INLINE tile_view offset_view(tile_view v, int panel_index) {
    v.data = (char *)((uintptr_t)v.data + (uintptr_t)(panel_index * v.panel_stride));
    return v;
}

INLINE panel get_panel(const tile *t, int panel_index, int roles) {
    panel p;
    FOR_EACH_OPERAND(k, roles) {
        p.operands[k] = offset_view(t->operands[k], panel_index);
        p.prefetch_views[k] = offset_view(t->prefetch_views[k], panel_index);
    }
    return p;
}

/* For operands with one step: takes the panels as the steps. */
INLINE panel get_panels_as_steps(const tile *t, int roles) {
    panel p = get_panel(t, 0, roles);
    FOR_EACH_OPERAND(k, roles) {
        p.operands[k].step_stride = p.operands[k].panel_stride;
        p.prefetch_views[k].step_stride = p.prefetch_views[k].panel_stride;
    }
    return p;
}

#define FOR_EACH_COMPONENT(c) UNROLLED for (int c = 0; c < COMPONENT_COUNT; c++)

INLINE vec *get_component(number *z, int index) { return (vec *)z + index; }

INLINE real *get_element(tile_view v, int step_index, int component) {
    return (real *)(get_address(v, 0, step_index) + component * v.component_stride);
}

/* Accesses the first lane_count lanes. The others are loaded as zero. */
INLINE number load_number(tile_view v, int step_index, int lane_count) {
    number z;
    FOR_EACH_COMPONENT(c) {
        const real *address = get_element(v, step_index, c);
        *get_component(&z, c) = lane_count == LANES ? load(address) : load_n(address, lane_count);
    }
    return z;
}

INLINE void store_number(tile_view v, int step_index, int lane_count, number z) {
    FOR_EACH_COMPONENT(c) {
        real *address = get_element(v, step_index, c);
        if (lane_count == LANES)
            store(address, *get_component(&z, c));
        else
            store_n(address, *get_component(&z, c), lane_count);
    }
}

/* Lanes from lane_count on get the identity. */
INLINE operands load_partial_step(const panel *p, int step_index, int lane_count, int roles) {
    operands op = get_identities();
    FOR_EACH_OPERAND(k, roles) {
        number z = load_number(p->operands[k], step_index, lane_count);
        *get_operand(&op, k) = lane_count == LANES ? z
                                                   : select_number(mask_first_n(lane_count), z,
                                                                   get_operand_identity(k));
    }
    return op;
}

INLINE operands load_step(const panel *p, int step_index) {
    return load_partial_step(p, step_index, LANES, STEP_INPUTS);
}

INLINE void store_partial_step(const panel *p, int step_index, int lane_count, operands *op) {
    FOR_EACH_OPERAND(k, STEP_OUTPUT) {
        store_number(p->operands[k], step_index, lane_count, *get_operand(op, k));
    }
}

INLINE void store_step(const panel *p, int step_index, operands *op) {
    store_partial_step(p, step_index, LANES, op);
}

/* A tile is loaded in a burst, so the longest loops prefetch the next one to keep the memory busy.
 * component_stride reaches the second half of a step whose elements are two reals apart. */
INLINE void prefetch_step(const panel *p, int step_index, int roles) {
    FOR_EACH_OPERAND(k, roles) {
        tile_view v = p->prefetch_views[k];
        PREFETCH(v.data, step_index * v.step_stride);
        if (COMPLEX || has_role(k, STEP_INPUTS))
            PREFETCH(v.data, step_index * v.step_stride + v.component_stride);
    }
}

/* The exceptions of many steps, which are tested once. */
typedef struct {
    mask invalid, overflow;
} exception_masks;

INLINE exception_masks get_no_exceptions(void) {
    return (exception_masks){mask_false(), mask_false()};
}

INLINE void collect_exceptions(exception_masks *raised, const operands *op) {
    raised->invalid |= op->invalid, raised->overflow |= op->overflow;
}

INLINE unsigned get_exception_status(exception_masks raised, mask is_used) {
    if (!UNLIKELY(any_true((raised.invalid | raised.overflow) & is_used)))
        return 0;
    return (any_true(raised.invalid & is_used) ? STATUS_INVALID : 0) |
           (any_true(raised.overflow & is_used) ? STATUS_OVERFLOW : 0);
}

/* Aggregates and row states are structs of vectors, and these operate on each field. */
#define FOR_EACH_FIELD(f, size) UNROLLED for (int f = 0; f < (int)((size) / sizeof(vec)); f++)

INLINE void splat_fields(void *to, const void *from, int lane, size_t size) {
    FOR_EACH_FIELD(f, size)((vec *)to)[f] = splat(get_lane((const vec *)from + f, lane));
}

INLINE void insert_fields(void *to, const void *from, int lane, size_t size) {
    FOR_EACH_FIELD(f, size)((real *)to)[f * LANES + lane] = get_first_lane(((const vec *)from)[f]);
}

INLINE void swap_field_blocks(void *to, const void *from, int block_size, size_t size) {
    FOR_EACH_FIELD(f, size)((vec *)to)[f] = swap_blocks(((const vec *)from)[f], block_size);
}

INLINE void replace_fields(void *to, const void *from, mask m, size_t size) {
    FOR_EACH_FIELD(f, size)((vec *)to)[f] = if_then_else(m, ((const vec *)from)[f], ((vec *)to)[f]);
}
