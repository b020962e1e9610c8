/* Segments of equal length are packed into a dense block, whose rows then fill the lanes of an
 * ordinary job. So no kernel or driver knows of segments. Lengths that are too rare to fill a block
 * share one, padded with the operands' identities. */
#include "runtime/segments.h"

#include <stdatomic.h>
#include <stdlib.h>

#include "runtime/strategy.h"

typedef struct {
    job job; /* without the reduced dimension and `columns` */
    dimension axis;
    dimension columns; /* one dimension of rows, which each block has a range of */
    segment_list segments;
    unsigned inputs, outputs, per_row; /* sets of operands */
    ptrdiff_t *task_starts;            /* each task takes a range of segments */
    bool can_pad;
    ptrdiff_t min_long_length; /* such a segment is a job for all the threads */
    atomic_uint status;
} segmented_job;

/* Some segments in order of length, and some columns of them. `length` is the greatest. */
typedef struct {
    const ptrdiff_t *segments;
    ptrdiff_t segment_count, length, column_count;
} block;

static ptrdiff_t get_length(const segmented_job *s, ptrdiff_t index) {
    const segment_list *list = &s->segments;
    ptrdiff_t end = index + 1 < list->count ? list->starts[index + 1] : s->axis.size;
    return max_size(end - list->starts[index], list->min_length);
}

/* ---- Packing ---- */

typedef struct {
    char *array, *packed;
    ptrdiff_t step_stride, column_stride;                /* of the array */
    ptrdiff_t packed_segment_stride, packed_step_stride; /* its columns are contiguous */
    const ptrdiff_t *starts, *order;                     /* no starts: one value for each segment */
    const segmented_job *padded;                         /* null if the lengths are equal */
} packing;

INLINE void copy_steps(packing p, block b, size_t size, bool is_output) {
    for (ptrdiff_t k = 0; k < b.segment_count; k++) {
        ptrdiff_t start = p.starts ? p.starts[b.segments[k]] : b.segments[k];
        char *packed = p.packed + k * p.packed_segment_stride;
        /* The segments of one length are too far apart for the hardware prefetcher. */
        ptrdiff_t next = b.segments[min_size(k + 8, b.segment_count - 1)];
        if (p.order)
            PREFETCH(p.order, p.starts[next] * (ptrdiff_t)sizeof *p.order);
        else if (p.starts)
            PREFETCH(p.array, (p.starts[next] + b.length - 1) * p.step_stride);
        ptrdiff_t end = start + (p.padded ? get_length(p.padded, b.segments[k]) : b.length);
        for (ptrdiff_t i = start; i < end; i++, packed += p.packed_step_stride) {
            char *element = p.array + (p.order ? p.order[i] : i) * p.step_stride;
            memcpy(is_output ? element : packed, is_output ? packed : element, size);
        }
    }
}

/* The branches differ only in which values are constants. */
INLINE void copy_block(packing p, block b, ptrdiff_t size, bool is_output) {
    if (p.column_stride == size)
        size *= b.column_count, b.column_count = 1;
    for (; b.column_count > 0; b.column_count--, p.array += p.column_stride, p.packed += size) {
        if (size == 4)
            copy_steps(p, b, 4, is_output);
        else if (size == 8)
            copy_steps(p, b, 8, is_output);
        else
            copy_steps(p, b, (size_t)size, is_output);
    }
}

static ptrdiff_t get_packed_size(const job *j, int operand) {
    return operand > WHERE    ? (ptrdiff_t)j->table->real_size
           : operand == WHERE ? 1
                              : get_element_size(j, operand);
}

static bool is_padded(const segmented_job *s, block b) {
    return get_length(s, b.segments[0]) < b.length;
}

/* Fills a packed step input with its identity, and a mask with false. */
static void fill_with_identity(const job *dense, int operand) {
    const dimension *segments = &dense->dims[1], *steps = &dense->dims[2];
    ptrdiff_t size = max_size(segments->size * segments->strides[operand],
                              steps->size * steps->strides[operand]);
    void *data = dense->operands[operand].data;
    double identity = operand == WHERE ? 0 : dense->kernel->operands[operand].identity;
    if (operand == WHERE)
        memset(data, 0, (size_t)size);
    else if (dense->table->real_size == sizeof(float))
        for (ptrdiff_t i = 0; i < size / 4; i++)
            ((float *)data)[i] = (float)identity;
    else
        for (ptrdiff_t i = 0; i < size / 8; i++)
            ((double *)data)[i] = identity;
}

/* Copies the operands in `set` between their arrays and `dense`, whose dimensions are the columns,
 * the segments and the steps. */
static void copy_operands(const segmented_job *s, char *const *origins, const job *dense, block b,
                          unsigned set, bool is_output) {
    FOR_EACH_IN_SET(i, set) {
        const operand *packed = &dense->operands[i];
        bool is_per_row = s->per_row & OPERAND(i);
        packing p = {origins[i],
                     packed->data,
                     s->axis.strides[i],
                     s->columns.strides[i],
                     dense->dims[1].strides[i],
                     dense->dims[2].strides[i],
                     is_per_row ? NULL : s->segments.starts,
                     is_per_row ? NULL : s->segments.order,
                     is_per_row || !is_padded(s, b) ? NULL : s};
        if (p.padded && !is_output)
            fill_with_identity(dense, i);
        block own = {b.segments, b.segment_count, is_per_row ? 1 : b.length,
                     p.column_stride ? b.column_count : 1};
        for (int field = 0; field < (i > WHERE ? packed->component_count : 1); field++) {
            if (is_output)
                copy_block(p, own, get_packed_size(dense, i), true);
            else
                copy_block(p, own, get_packed_size(dense, i), false);
            p.array += s->job.operands[i].component_stride, p.packed += packed->component_stride;
        }
    }
}

/* Many segments are packed as columns, which need no transposition. A few are packed as rows.
 * Returns the size in bytes, and leaves each operand's offset in `offsets`. */
static ptrdiff_t lay_out_block(const segmented_job *s, job *dense, block b, ptrdiff_t *offsets) {
    bool is_step_major = b.segment_count * b.column_count >= dense->table->lane_count &&
                         b.length < MIN_UNPACKED_TERMS;
    dimension *columns = &dense->dims[0], *segments = &dense->dims[1], *steps = &dense->dims[2];
    *columns = (dimension){.size = b.column_count};
    *segments = (dimension){.size = b.segment_count};
    *steps = (dimension){.size = b.length, .is_reduced = true};
    dense->ndim = 3;
    ptrdiff_t total = 0;
    FOR_EACH_IN_SET(i, s->inputs | s->outputs) {
        ptrdiff_t size = get_packed_size(dense, i);
        if (s->columns.strides[i])
            columns->strides[i] = size, size *= b.column_count;
        for (int d = 0; d < 2; d++) {
            dimension *dim = d == is_step_major ? steps : segments;
            if (dim == segments || !(s->per_row & OPERAND(i)))
                dim->strides[i] = size, size *= dim->size;
        }
        size = divide_up(size + 1, CACHE_LINE_BYTES) * CACHE_LINE_BYTES;
        if (i > WHERE)
            dense->operands[i].component_stride = size, size *= dense->operands[i].component_count;
        offsets[i] = total, total += size;
    }
    return total;
}

static unsigned run_packed_block(const segmented_job *s, char *const *origins, block b) {
    job dense;
    copy_job(&dense, &s->job);
    ptrdiff_t offsets[MAX_OPERANDS], size = lay_out_block(s, &dense, b, offsets);
    char *memory = malloc((size_t)size + CACHE_LINE_BYTES);
    if (!memory)
        return STATUS_NO_MEMORY;
    FOR_EACH_IN_SET(i, s->inputs | s->outputs) {
        dense.operands[i].data = memory + -(uintptr_t)memory % CACHE_LINE_BYTES + offsets[i];
    }
    job modified;
    copy_job(&modified, &dense);
    copy_operands(s, origins, &dense, b, s->inputs, false);
    unsigned status = run_job(&modified) | STRATEGY(PACKED_SEGMENTS);
    if (!(status & STATUS_ABORTED))
        copy_operands(s, origins, &dense, b, s->outputs, true);
    free(memory);
    return status;
}

/* ---- Scheduling ---- */

static unsigned run_in_place(const segmented_job *s, ptrdiff_t index) {
    job j;
    copy_job(&j, &s->job);
    dimension *steps = &j.dims[j.ndim++];
    *steps = s->axis, steps->size = get_length(s, index);
    j.dims[j.ndim++] = s->columns;
    FOR_EACH_IN_SET(i, s->inputs | s->outputs) {
        bool is_per_row = s->per_row & OPERAND(i);
        j.operands[i].data += (is_per_row ? index : s->segments.starts[index]) * steps->strides[i];
        steps->strides[i] *= !is_per_row;
    }
    return run_job(&j) | STRATEGY(SEGMENTS_IN_PLACE);
}

/* Runs segments of about the same length, in blocks that stay in the cache. */
static unsigned run_segments(const segmented_job *s, const ptrdiff_t *indices, ptrdiff_t count) {
    ptrdiff_t length = get_length(s, indices[count - 1]), column_count = s->columns.size;
    unsigned status = 0;
    ptrdiff_t row_count = count_rows(&s->job);
    bool is_large = max_size(length, 1) * column_count * row_count >= MIN_UNPACKED_TERMS;
    if (!s->segments.order && (count == 1 || is_large)) {
        for (ptrdiff_t k = 0; k < count && !(status & STATUS_ABORTED); k++)
            status |= run_in_place(s, indices[k]);
        return status;
    }
    /* An odd multiple of 16 rows fills the lanes, and avoids cache set conflicts. */
    ptrdiff_t max_rows = (PACKED_BLOCK_TERMS / max_size(length, 1) / 16 | 1) * 16;
    ptrdiff_t max_columns = min_size(column_count, max_rows), max_segments = max_rows / max_columns;
    for (ptrdiff_t row = 0; row < row_count; row++) {
        for (ptrdiff_t column = 0; column < column_count; column += max_columns) {
            char *origins[MAX_OPERANDS];
            FOR_EACH_IN_SET(i, s->inputs | s->outputs) {
                origins[i] = s->job.operands[i].data + column * s->columns.strides[i];
            }
            advance_to_index(origins, s->inputs | s->outputs, s->job.dims, s->job.ndim, row);
            for (ptrdiff_t k = 0; k < count; k += max_segments) {
                block b = {indices + k, min_size(max_segments, count - k), length,
                           min_size(max_columns, column_count - column)};
                if ((status |= run_packed_block(s, origins, b)) & STATUS_ABORTED)
                    return status;
            }
        }
    }
    return status;
}

/* A task sorts its short segments by length, with a counting sort. */
static void run_task(void *context, ptrdiff_t task_index, int worker_index) {
    (void)worker_index;
    segmented_job *s = context;
    ptrdiff_t first = s->task_starts[task_index], end = s->task_starts[task_index + 1];
    ptrdiff_t *sorted = malloc((size_t)(end - first) * (sizeof *sorted + sizeof(short)));
    short *lengths = sorted ? (short *)(sorted + (end - first)) : NULL;
    unsigned status = sorted ? s->status : STATUS_NO_MEMORY;
    int offsets[MIN_UNPACKED_TERMS + 2] = {0}, max_length = 0;
    for (ptrdiff_t k = first; sorted && k < end; k++) {
        int length = lengths[k - first] = (short)min_size(get_length(s, k), MIN_UNPACKED_TERMS);
        offsets[length + 1]++, max_length = length > max_length ? length : max_length;
    }
    for (int length = 0; length < max_length; length++)
        offsets[length + 1] += offsets[length];
    for (ptrdiff_t k = first; sorted && k < end; k++)
        sorted[offsets[lengths[k - first]]++] = k;
    for (ptrdiff_t k = 0, count; k < end - first && !(status & STATUS_ABORTED); k += count) {
        ptrdiff_t length = get_length(s, sorted[k]);
        count = length < MIN_UNPACKED_TERMS ? offsets[length] - k : 1;
        /* Longer segments join while the block is small, and is at least half full. */
        ptrdiff_t limit = min_size(min_size(2 * length + 8, max_length), MIN_UNPACKED_TERMS - 1);
        for (ptrdiff_t next = length + 1; s->can_pad && length && next <= limit; next++) {
            if (next >= s->min_long_length ||
                (offsets[next] - k) * next * s->columns.size > PACKED_BLOCK_TERMS / 2)
                break;
            count = offsets[next] - k;
        }
        if (length < s->min_long_length)
            status |= run_segments(s, sorted + k, count);
    }
    free(sorted);
    s->status |= status;
}

static void classify_operands(segmented_job *s) {
    const job *j = &s->job;
    s->inputs = s->outputs = 0;
    s->per_row = OPERAND(PREFIX) | OPERAND(SUFFIX);
    for (int i = 0; i < MAX_OPERANDS; i++) {
        int role = i < j->kernel->operand_count ? j->kernel->operands[i].role : 0;
        bool is_output = role & (STEP_OUTPUT | ROW_OUTPUT) || i == get_aggregate_output(j->stage);
        if (j->operands[i].data)
            *(is_output ? &s->outputs : &s->inputs) |= OPERAND(i);
        s->per_row |= role & (ROW_INPUT | ROW_OUTPUT) ? OPERAND(i) : 0;
    }
    s->can_pad = !j->is_complex && j->table->real_size <= sizeof(double);
    FOR_EACH_IN_SET(i, s->inputs & ~s->per_row & ~OPERAND(WHERE)) {
        s->can_pad &= i < WHERE && j->operands[i].storage == STORAGE_NATIVE;
    }
}

unsigned run_segmented_job(job *j, segment_list segments) {
    ptrdiff_t row_count = count_rows(j);
    if (row_count == 0 || segments.count == 0)
        return 0;
    segmented_job s;
    int axis = find_longest_axis(j);
    s.axis = j->dims[axis], s.columns = (dimension){.size = 1}, s.segments = segments;
    remove_dimension(j, axis);
    coalesce_dimensions(j, OPERAND(j->operands[AGGREGATES].data ? AGGREGATES : 0));
    int columns = 0; /* the innermost rows, unless they would make tiny blocks */
    for (int d = 1; d < j->ndim && j->dims[columns].size * s.axis.size < PACKED_BLOCK_TERMS; d++)
        columns = j->dims[d].size > j->dims[columns].size ? d : columns;
    if (j->ndim > 0)
        s.columns = j->dims[columns], remove_dimension(j, columns);
    copy_job(&s.job, j);
    classify_operands(&s);

    /* The tasks depend on the data alone, since they decide which segments share a block. */
    ptrdiff_t position_count = s.axis.size + segments.count;
    ptrdiff_t task_size = min_size(MAX_SEGMENT_TASK_STEPS, position_count / TASKS_PER_THREAD);
    task_size = max_size(task_size, divide_up(MIN_SEGMENT_TASK_TERMS, row_count));
    s.min_long_length = max_size(s.axis.size / 4, task_size);
    if (!(s.task_starts = malloc((size_t)(segments.count + 1) * sizeof *s.task_starts)))
        return STATUS_NO_MEMORY;
    ptrdiff_t task_count = 0, work = 0, remaining = 0;
    unsigned status = 0;
    for (ptrdiff_t k = 0; k < segments.count && !(status & STATUS_ABORTED); k++) {
        if (remaining <= 0)
            s.task_starts[task_count++] = k, remaining = task_size;
        ptrdiff_t length = get_length(&s, k);
        if (length >= s.min_long_length)
            status |= run_segments(&s, &k, 1), length = 0;
        remaining -= length + 1, work += length + 1;
    }
    s.task_starts[task_count] = segments.count;
    atomic_init(&s.status, status);
    work = work * row_count * get_step_cost(j) * SEGMENT_COST_FACTOR / j->table->lane_count;
    if (!(status & STATUS_ABORTED))
        run_in_parallel(run_task, &s, choose_parallel_config(task_count, work));
    free(s.task_starts);
    return s.status;
}
