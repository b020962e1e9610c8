#include "runtime/job.h"

bool init_job(job *j, const dispatch_table *table, kernel_id id, bool is_complex) {
    j->table = table;
    j->kernel = is_complex ? table->complex_kernels[id] : table->real_kernels[id];
    j->stage = STAGE_WHOLE;
    j->is_complex = is_complex;
    j->is_reversed = j->is_exclusive = false;
    j->ndim = 0;
    for (int i = 0; i < MAX_OPERANDS; i++)
        j->operands[i].data = NULL;
    return j->kernel;
}

void copy_job(job *to, const job *from) {
    memcpy(to, from, offsetof(job, dims) + (size_t)from->ndim * sizeof(dimension));
}

void remove_dimension(job *j, int index) {
    for (j->ndim--; index < j->ndim; index++)
        j->dims[index] = j->dims[index + 1];
}

void advance_operands(job *j, int dimension_index, ptrdiff_t step_count) {
    for (int i = 0; i < MAX_OPERANDS; i++)
        if (j->operands[i].data)
            j->operands[i].data += step_count * j->dims[dimension_index].strides[i];
}

void reverse_dimension(job *j, int index) {
    advance_operands(j, index, max_size(j->dims[index].size - 1, 0));
    for (int i = 0; i < MAX_OPERANDS; i++)
        j->dims[index].strides[i] *= -1;
}

static ptrdiff_t sum_abs_strides(const dimension *d, unsigned operands) {
    ptrdiff_t total = 0;
    FOR_EACH_IN_SET(i, operands) total += abs_stride(d->strides[i]);
    return total;
}

static bool can_merge(const job *j, const dimension *inner, const dimension *outer) {
    if (inner->is_reduced != outer->is_reduced)
        return false;
    for (int i = 0; i < MAX_OPERANDS; i++)
        if (j->operands[i].data && outer->strides[i] != inner->strides[i] * inner->size)
            return false;
    return true;
}

void coalesce_dimensions(job *j, unsigned operands) {
    for (int d = j->ndim - 1; d >= 0; d--)
        if (j->dims[d].size == 1)
            remove_dimension(j, d);
    for (int d = 1; d < j->ndim; d++) { /* a stable insertion sort */
        dimension inserted = j->dims[d];
        ptrdiff_t key = sum_abs_strides(&inserted, operands);
        int index = d;
        for (; index > 0 && sum_abs_strides(&j->dims[index - 1], operands) > key; index--)
            j->dims[index] = j->dims[index - 1];
        j->dims[index] = inserted;
    }
    for (int d = j->ndim - 1; d > 0; d--) {
        if (can_merge(j, &j->dims[d - 1], &j->dims[d])) {
            j->dims[d - 1].size *= j->dims[d].size;
            remove_dimension(j, d);
        }
    }
}

ptrdiff_t multiply_sizes(const job *j, bool is_reduced) {
    ptrdiff_t product = 1;
    for (int d = 0; d < j->ndim; d++)
        if (j->dims[d].is_reduced == is_reduced)
            product *= j->dims[d].size;
    return product;
}

int find_longest_axis(const job *j) {
    int axis = -1;
    for (int d = 0; d < j->ndim; d++)
        if (j->dims[d].is_reduced && (axis < 0 || j->dims[d].size > j->dims[axis].size))
            axis = d;
    return axis;
}
