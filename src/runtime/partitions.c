#include "runtime/partitions.h"

#include <stdlib.h>

#include "runtime/tile_iterator.h"

/* Each field is an array of reals, with its dimensions in the job's own order. */
static bool allocate_aggregates(partitions *p, uint64_t split_dims, int prefix_field_count,
                                int suffix_field_count) {
    job *j = &p->aggregates;
    ptrdiff_t field_size = (ptrdiff_t)j->table->real_size;
    for (int d = 0; d < j->ndim; d++) {
        dimension *dim = &j->dims[d];
        if (dim->is_reduced && d != p->axis && !(split_dims >> d & 1))
            dim->size = 1;
        dim->strides[PREFIX] = dim->strides[SUFFIX] = dim->size > 1 ? field_size : 0;
        field_size *= dim->size;
    }
    char *scratch = p->scratch =
        malloc((size_t)field_size * (size_t)(prefix_field_count + suffix_field_count));
    if (!scratch)
        return false;
    j->operands[PREFIX] = (operand){scratch, STORAGE_NATIVE, prefix_field_count, field_size};
    j->operands[SUFFIX] =
        (operand){suffix_field_count ? scratch + field_size * prefix_field_count : NULL,
                  STORAGE_NATIVE, suffix_field_count, field_size};
    return true;
}

bool create_partitions(partitions *p, const job *j, partition_config c, int prefix_field_count,
                       int suffix_field_count) {
    assert(j->ndim + 2 <= MAX_DIMS && c.length > 0);
    ptrdiff_t count = c.range_count * c.interleave, body_size = count * c.length;
    p->whole = j;
    p->has_tail = body_size < j->dims[c.axis].size;
    p->axis = c.axis;
    copy_job(&p->aggregates, j);
    p->aggregates.dims[c.axis].size = count + p->has_tail;
    if (!allocate_aggregates(p, c.split_dims, prefix_field_count, suffix_field_count))
        return false;

    job *body = &p->body, *tail = &p->tail;
    copy_job(body, &p->aggregates);
    for (int d = 0; d < j->ndim; d++) {
        body->dims[d].size = j->dims[d].size;
        body->dims[d].is_reduced &= !(c.split_dims >> d & 1);
    }
    copy_job(tail, body);

    dimension *steps = &body->dims[c.axis];
    dimension *interleaved = &body->dims[body->ndim++], *ranges = &body->dims[body->ndim++];
    *interleaved = (dimension){.size = c.interleave}, *ranges = (dimension){.size = c.range_count};
    steps->size = c.length;
    tail->dims[c.axis].size -= body_size;
    for (int i = 0; i < MAX_OPERANDS; i++) {
        bool is_per_partition = i == PREFIX || i == SUFFIX;
        ptrdiff_t stride = steps->strides[i], length = is_per_partition ? 1 : c.length;
        interleaved->strides[i] = stride;
        ranges->strides[i] = stride * c.interleave * length;
        steps->strides[i] = is_per_partition ? 0 : stride * c.interleave;
        if (p->has_tail && tail->operands[i].data)
            tail->operands[i].data += stride * count * length;
        if (is_per_partition)
            tail->dims[c.axis].strides[i] = 0;
    }
    return true;
}

void get_aggregate_job(job *result, const partitions *p, int operand) {
    copy_job(result, &p->aggregates);
    result->operands[AGGREGATES] = p->aggregates.operands[operand];
    result->operands[PREFIX] = p->whole->operands[operand];
    result->operands[SUFFIX].data = result->operands[WHERE].data = NULL;
    for (int i = 0; i < result->kernel->operand_count; i++)
        if (!(result->kernel->operands[i].role & (ROW_INPUT | ROW_OUTPUT)))
            result->operands[i].data = NULL;
    for (int d = 0; d < result->ndim; d++) {
        result->dims[d].strides[AGGREGATES] = p->aggregates.dims[d].strides[operand];
        result->dims[d].strides[PREFIX] = p->whole->dims[d].strides[operand];
    }
}

unsigned run_on_partitions(const partitions *p, const pass *passes, int pass_count) {
    unsigned status = for_each_tile(&p->body, passes, pass_count);
    return p->has_tail && !(status & STATUS_ABORTED)
               ? status | for_each_tile(&p->tail, passes, pass_count)
               : status;
}
