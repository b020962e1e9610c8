/* NumPy also calls a ufunc's elementwise loop for reduce, accumulate and reduceat. Those calls can
 * be recognised only by how their operands overlap. */
#include "bindings/binding.h"

#include "runtime/float_env.h"

static void copy_items(char *to, ptrdiff_t to_stride, const char *from, ptrdiff_t from_stride,
                       ptrdiff_t count, ptrdiff_t size) {
    if (to_stride == size && from_stride == size)
        size *= count, count = 1;
    for (; count > 0; count--, to += to_stride, from += from_stride)
        copy_item(to, from, size);
}

/* Runs a kernel over one dimension, in the call's dtype. */
static unsigned run_1d_job(const loop_call *c, kernel_id id, npy_intp size, int operand_count,
                           char *const *data, const npy_intp *strides) {
    job j;
    init_typed_job(&j, id, c->type);
    set_operand(&j, 0, data[0], c->type);
    if (j.kernel->run_short && size <= MAX_SHORT_CALL_ELEMENTS) {
        float_env caller = enter_default_float_env();
        unsigned status = j.kernel->run_short(j.operands[0].storage, (int)size, data, strides);
        restore_float_env(&caller);
        return status;
    }
    j.dims[j.ndim++] = (dimension){.size = size, .is_reduced = j.kernel->kind != ELEMENTWISE};
    for (int i = 0; i < operand_count; i++) {
        set_operand(&j, i, data[i], c->type);
        j.dims[0].strides[i] = strides[i];
    }
    return run_job(&j);
}

/* *total = ufunc(*total, logsumexp(x)) */
static unsigned reduce_into_output(const loop_call *c) {
    _Alignas(npy_clongdouble) char sum[sizeof(npy_clongdouble)];
    char *total = c->data[0];
    unsigned status = run_1d_job(c, KERNEL_logsumexp, c->sizes[0], 2, (char *[]){c->data[1], sum},
                                 (npy_intp[]){c->strides[1], 0});
    if (status & STATUS_ABORTED)
        return status;
    return status | run_1d_job(c, c->kernel, 1, 3, (char *[]){total, sum, total}, (npy_intp[3]){0});
}

/* NumPy has stored the first output. The other terms are copied after it and scanned in place. In
 * logsubexp the scan leaves out the first, and is then subtracted from it. */
static unsigned accumulate_into_output(const loop_call *c) {
    bool is_sum = c->kernel == KERNEL_logaddexp;
    char *first = c->data[0], *y = c->data[is_sum ? 0 : 2];
    npy_intp size = c->sizes[0], stride = c->strides[0];
    copy_items(c->data[2], stride, c->data[1], c->strides[1], size, c->item_size);
    unsigned status = run_1d_job(c, KERNEL_logcumsumexp, size + is_sum, 2, (char *[]){y, y},
                                 (npy_intp[]){stride, stride});
    if (is_sum || status & STATUS_ABORTED)
        return status;
    return status | run_1d_job(c, c->kernel, size, 3, (char *[]){first, y, y},
                               (npy_intp[]){0, stride, stride});
}

/* NumPy makes no copy for f(x[1:], y, out=x[:-1]), and relies on each input being read before an
 * earlier output is written. Such an input starts within the output. */
static bool is_ahead_of_output(const loop_call *c, int input) {
    int output = c->operand_count - 1;
    ptrdiff_t offset = c->data[input] - c->data[output],
              extent = (c->sizes[0] - 1) * c->strides[output];
    return min_size(extent, 0) <= offset && offset <= max_size(extent, 0) &&
           (offset != 0 || c->strides[input] != c->strides[output]);
}

static unsigned run_in_order(const loop_call *c) {
    _Alignas(npy_clongdouble) char staging[16384];
    int output = c->operand_count - 1;
    npy_intp batch_size = (npy_intp)sizeof staging / c->item_size;
    unsigned status = 0;
    for (npy_intp i = 0; i < c->sizes[0] && !(status & STATUS_ABORTED); i += batch_size) {
        npy_intp size = min_size(c->sizes[0] - i, batch_size),
                 strides[3] = {c->strides[0], c->strides[1]};
        char *data[3] = {c->data[0] + i * strides[0], c->data[1] + i * strides[1]};
        data[output] = staging, strides[output] = c->item_size;
        status |= run_1d_job(c, c->kernel, size, c->operand_count, data, strides);
        copy_items(c->data[output] + i * c->strides[output], c->strides[output], staging,
                   c->item_size, size, c->item_size);
    }
    return status;
}

unsigned run_elementwise_loop(const loop_call *c) {
    const npy_intp *strides = c->strides;
    if (c->sizes[0] > 1 && c->operand_count == 3 && strides[0] == strides[2] &&
        c->data[2] == c->data[0] + strides[0])
        return strides[0] == 0 ? reduce_into_output(c) : accumulate_into_output(c);
    /* A short call also reads each vector of inputs first. */
    if (c->sizes[0] > MAX_SHORT_CALL_ELEMENTS &&
        (is_ahead_of_output(c, 0) || is_ahead_of_output(c, c->operand_count - 2)))
        return run_in_order(c);
    return run_1d_job(c, c->kernel, c->sizes[0], c->operand_count, c->data, strides);
}

/* NumPy lists every operand's outer stride, and then the core strides of those that have one. */
unsigned run_core_loop(const loop_call *c) {
    job j;
    init_typed_job(&j, c->kernel, c->type);
    j.dims[j.ndim++] = (dimension){.size = c->sizes[0]};
    j.dims[j.ndim++] = (dimension){.size = c->sizes[1], .is_reduced = true};
    for (int i = 0; i < c->operand_count; i++) {
        set_operand(&j, i, c->data[i], c->type);
        j.dims[0].strides[i] = c->strides[i];
        if (j.kernel->operands[i].role != ROW_OUTPUT)
            j.dims[1].strides[i] = c->strides[c->operand_count + i];
    }
    return run_job_without_gil(&j);
}
