/* `where=`: masked elements are replaced by the operand's identity before a kernel reads them. */
#include "drivers/dispatch_table.h"

void EXPORTED(apply_mask)(const tile *t, int panel_count, int step_count, tile_view to,
                          tile_view from, tile_view otherwise, double fill) {
    vec fill_vector = splat((real)fill);
    tile_view where = t->operands[WHERE], next_where = t->prefetch_views[WHERE];
    if (!otherwise.data)
        otherwise = (tile_view){.data = (char *)&fill_vector};
    for (int p = 0; p < panel_count; p++) {
        for (int i = 0; i < step_count; i++) {
            PREFETCH(next_where.data, p * next_where.panel_stride + i * next_where.step_stride);
            mask is_excluded = equal_scalar(load(get_address(where, p, i)), 0);
            store(get_address(to, p, i),
                  if_then_else(is_excluded, load(get_address(otherwise, p, i)),
                               load(get_address(from, p, i))));
        }
    }
}
