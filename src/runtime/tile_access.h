/* Presents a tile of each operand to a pass: in place if it can, and otherwise through a buffer. */
#pragma once

#include <stdatomic.h>

#include "runtime/strategy.h"

/* What the workers of one for_each_tile share. */
typedef struct {
    job job;
    plan plan;
    const pass *passes;
    int pass_count;
    unsigned present_operands;
    ptrdiff_t vector_bytes;
    /* Each worker's scratch is the panels' states, any records, and the operands' buffers. */
    char *scratch; /* null if it fits on the stack */
    ptrdiff_t scratch_bytes, records_offset, buffer_offsets[MAX_OPERANDS];
    atomic_uint status;
} tile_iterator;

typedef struct {
    const tile_iterator *iterator;
    tile tile;
    char *block_origins[MAX_OPERANDS]; /* each operand's address at the row block's first step */
    unsigned loaded_operands;          /* that an earlier pass has left in the tile */
} worker_state;

/* Whether the operands of a rowwise tile need buffers is known in advance. */
bool needs_rowwise_buffer(const tile_iterator *, int operand);

/* Loads the operands at `data` into the tile, runs the pass, and stores its outputs. */
void run_pass_on_tile(worker_state *, const pass *, char *const *data);
