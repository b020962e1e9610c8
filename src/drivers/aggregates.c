/* The passes that store, load and combine the aggregates of partitions, for any monoid. */
#include "drivers/dispatch_table.h"

static vec *get_aggregate(const tile *t, int panel_index) {
    return (vec *)((char *)get_state(t, panel_index) + t->monoid->offset);
}

static void load_fields(const tile *t, int panel_index, int step_index, vec *fields) {
    tile_view v = t->operands[t->aggregate_operand];
    for (int f = 0; f < t->monoid->field_count; f++)
        fields[f] = load(get_address(v, panel_index, step_index) + f * v.component_stride);
}

static void store_fields(const tile *t, int panel_index, int step_index, const vec *fields) {
    tile_view v = t->operands[t->aggregate_operand];
    for (int f = 0; f < t->monoid->field_count; f++)
        store(get_address(v, panel_index, step_index) + f * v.component_stride, fields[f]);
}

/* Stores the state's aggregate at every step. */
void EXPORTED(store_aggregates)(tile *t) {
    for (int p = 0; p < t->panel_count; p++)
        for (int i = 0; i < t->step_count; i++)
            store_fields(t, p, i, get_aggregate(t, p));
}

/* An absent operand gives the identity. */
void EXPORTED(load_aggregates)(tile *t) {
    for (int p = 0; p < t->panel_count; p++) {
        if (t->operands[t->aggregate_operand].data)
            load_fields(t, p, 0, get_aggregate(t, p));
        else
            t->monoid->set_identity(get_aggregate(t, p));
    }
}

INLINE void combine_steps(tile *t, bool should_store_prefixes) {
    assert(t->monoid->field_count <= MAX_FIELDS);
    for (int p = 0; p < t->panel_count; p++) {
        vec *aggregate = get_aggregate(t, p), next[MAX_FIELDS];
        if (!t->has_state)
            t->monoid->set_identity(aggregate);
        for (int i = 0; i < t->step_count; i++) {
            load_fields(t, p, i, next);
            if (should_store_prefixes)
                store_fields(t, p, i, aggregate);
            t->monoid->combine(aggregate, next);
        }
    }
}

void EXPORTED(combine_aggregates)(tile *t) { combine_steps(t, false); }

/* An exclusive scan in place: each aggregate is replaced by the combination of those before it. */
void EXPORTED(scan_aggregates)(tile *t) { combine_steps(t, true); }
