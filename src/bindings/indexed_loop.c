/* The loop that NumPy calls for `logaddexp.at` on vectors. It serves small calls, in which the
 * streaming of npy_logspace/_ufuncs/scatter.py would take longer than the updates. */
#include "bindings/binding.h"
#include "runtime/labels.h"

typedef struct {
    ptrdiff_t *keys, *labels, *starts, *order;
    char *sums, *targets, *bins;
} workspace;

/* Numbers the distinct indices, as compact_labels does. A short target needs no hashing. NumPy's
 * operands are the target, the indices and the updates, and its fourth stride is the target's
 * length. */
static ptrdiff_t number_indices(const loop_call *c, workspace w) {
    ptrdiff_t count = c->sizes[0], length = c->strides[3], key_count = 0;
    for (ptrdiff_t i = 0; i < count; i++) {
        npy_intp index = *(npy_intp *)(c->data[1] + i * c->strides[1]);
        w.order[i] = index < 0 ? index + length : index;
    }
    if (length > count)
        return compact_labels(w.order, count, w.labels, w.keys);
    ptrdiff_t *numbers = memset(w.starts, 0, (size_t)length * sizeof *numbers);
    for (ptrdiff_t i = 0; i < count; i++)
        numbers[w.order[i]] = 1;
    for (ptrdiff_t index = 0; index < length; index++) {
        ptrdiff_t is_used = numbers[index];
        w.keys[key_count] = index, numbers[index] = key_count, key_count += is_used;
    }
    for (ptrdiff_t i = 0; i < count; i++)
        w.labels[i] = numbers[w.order[i]];
    return key_count;
}

/* The sums of narrow floats are float32, so that each element is rounded once. */
static int get_sum_type(const loop_call *c) { return c->item_size == 2 ? NPY_FLOAT : c->type; }
static ptrdiff_t get_sum_size(const loop_call *c) { return max_size(c->item_size, sizeof(float)); }

static unsigned sum_updates(const loop_call *c, workspace w, label_array labels) {
    job j;
    init_typed_job(&j, KERNEL_logsumexp, c->type);
    set_operand(&j, 0, c->data[2], c->type), set_operand(&j, 1, w.sums, get_sum_type(c));
    dimension *d = &j.dims[j.ndim++];
    if (j.is_complex) {
        *d =
            (dimension){labels.count, .is_reduced = true, .strides = {c->strides[2], c->item_size}};
        segment_list segments = {w.starts, labels.group_count, 0, w.order};
        return sort_by_label(labels, w.starts, w.order) ? STATUS_NO_MEMORY
                                                        : run_segmented_job(&j, segments);
    }
    scatter_reduction r = plan_scatter_reduction(j.operands[0], c->strides[2], labels);
    r.partition_count = 1, r.bins = w.bins;
    run_scatter_reduction(j.table, &r);
    ptrdiff_t real_size = (ptrdiff_t)j.table->real_size;
    j.stage = STAGE_DOWNSWEEP, j.operands[0].data = NULL;
    j.operands[PREFIX] = (operand){w.bins, STORAGE_NATIVE, BIN_FIELD_COUNT, real_size};
    *d = (dimension){labels.group_count,
                     .strides = {[1] = real_size, [PREFIX] = BIN_FIELD_COUNT * real_size}};
    j.dims[j.ndim++] = (dimension){1, .is_reduced = true};
    return run_job(&j);
}

static unsigned add_updates(const loop_call *c, workspace w) {
    label_array labels = {w.labels, c->sizes[0], number_indices(c, w)};
    unsigned status = labels.group_count < 0 ? STATUS_NO_MEMORY : sum_updates(c, w, labels);
    if (status & STATUS_ABORTED)
        return status;
    ptrdiff_t size = c->item_size;
    for (ptrdiff_t k = 0; k < labels.group_count; k++)
        copy_item(w.targets + k * size, c->data[0] + w.keys[k] * c->strides[0], size);
    job j;
    init_typed_job(&j, c->kernel, c->type);
    set_operand(&j, 0, w.targets, c->type), set_operand(&j, 2, w.targets, c->type);
    set_operand(&j, 1, w.sums, get_sum_type(c));
    j.dims[j.ndim++] = (dimension){labels.group_count, .strides = {size, get_sum_size(c), size}};
    status |= run_job(&j);
    for (ptrdiff_t k = 0; k < labels.group_count && !(status & STATUS_ABORTED); k++)
        copy_item(c->data[0] + w.keys[k] * c->strides[0], w.targets + k * size, size);
    return status;
}

unsigned run_indexed_loop(const loop_call *c) {
    size_t count = (size_t)c->sizes[0], size = count * (size_t)get_sum_size(c);
    size_t bin_size = BIN_FIELD_COUNT * size;
    ptrdiff_t *indices = malloc(4 * count * sizeof *indices + bin_size + 2 * size + 1);
    if (!indices)
        return STATUS_NO_MEMORY;
    char *bins = (char *)(indices + 4 * count), *sums = bins + bin_size;
    unsigned status = add_updates(c, (workspace){indices, indices + count, indices + 2 * count,
                                                 indices + 3 * count, sums, sums + size, bins});
    free(indices);
    return status;
}
