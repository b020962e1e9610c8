/* The table of C functions that code compiled by Numba calls. None of them needs the GIL.
 *
 * Numba's disk cache refers to a function by its name, so a new signature needs a new name. */
#include "bindings/binding.h"

#include "runtime/float_env.h"
#include "runtime/interrupt.h"

/* An array, or a scalar if `ndim` is 0. Strides are in bytes. */
typedef struct {
    char *data;
    ptrdiff_t ndim;
    const ptrdiff_t *shape, *strides;
} array_view;

enum { ALL_AXES = -1, MAX_GATHERED_TERMS = 128 };

/* Python would run a signal handler inside a long job, and the caller could not propagate its
 * exception. Following a flag that is never set leaves the signal pending until the caller returns.
 */
static unsigned run_uninterrupted(job *j) {
    static atomic_bool never_set;
    follow_interrupt_flag(&never_set);
    unsigned status = run_job(j);
    follow_interrupt_flag(NULL);
    return status & STATUS_NO_MEMORY;
}

/* The stride of `a` along axis `d` of the `ndim` axes that it is broadcast to. */
static ptrdiff_t get_broadcast_stride(const array_view *a, int d, int ndim) {
    ptrdiff_t axis = d - ndim + a->ndim;
    return axis < 0 || a->shape[axis] == 1 ? 0 : a->strides[axis];
}

NOINLINE unsigned run_elementwise_job(kernel_id id, int type, const array_view *arrays, int count) {
    const array_view *y = &arrays[count - 1];
    job j;
    init_typed_job(&j, id, type);
    for (j.ndim = 0; j.ndim < y->ndim; j.ndim++)
        j.dims[j.ndim] = (dimension){.size = y->shape[j.ndim]};
    for (int i = 0; i < count; i++) {
        set_operand(&j, i, arrays[i].data, type);
        for (int d = 0; d < j.ndim; d++)
            j.dims[d].strides[i] = get_broadcast_stride(&arrays[i], d, j.ndim);
    }
    return run_uninterrupted(&j);
}

INLINE unsigned run_elementwise(kernel_id id, int type, const array_view *arrays, int count) {
    const array_view *y = &arrays[count - 1];
    ptrdiff_t size = y->ndim ? y->shape[0] : 1, strides[3];
    if (y->ndim > 1 || size > MAX_SHORT_CALL_ELEMENTS)
        return run_elementwise_job(id, type, arrays, count);
    char *data[3];
    for (int i = 0; i < count; i++)
        data[i] = arrays[i].data, strides[i] = get_broadcast_stride(&arrays[i], 0, 1);
    const kernel *k = active_target->tables[type - NPY_FLOAT]->real_kernels[id];
    simd_env caller = enter_default_simd_env();
    k->run_short(STORAGE_NATIVE, (int)size, data, strides);
    restore_simd_env(&caller);
    return 0;
}

/* A row output lacks the reduced axes. */
NOINLINE unsigned run_axis_job(kernel_id id, int type, const array_view *arrays, int axis) {
    const array_view *x = &arrays[0], *y = &arrays[1];
    job j;
    init_typed_job(&j, id, type);
    set_operand(&j, 0, x->data, type);
    set_operand(&j, 1, y->data, type);
    const ptrdiff_t *y_stride = y->strides;
    for (int d = 0; d < x->ndim; d++) {
        bool is_reduced = axis == ALL_AXES || axis == d;
        bool is_omitted = is_reduced && j.kernel->operands[1].role == ROW_OUTPUT;
        j.dims[j.ndim++] =
            (dimension){x->shape[d], is_reduced, {x->strides[d], is_omitted ? 0 : *y_stride++}};
    }
    return run_uninterrupted(&j);
}

NOINLINE bool try_strided_row(single_row_function *try_row, int type, const array_view *arrays) {
    const array_view *x = &arrays[0];
    union {
        float floats[MAX_GATHERED_TERMS];
        double doubles[MAX_GATHERED_TERMS];
    } row;
    ptrdiff_t term_count = x->shape[0], stride = x->strides[0];
    if (term_count < 1 || term_count > MAX_GATHERED_TERMS)
        return false;
    for (ptrdiff_t i = 0; i < term_count; i++) {
        if (type == NPY_FLOAT)
            memcpy(&row.floats[i], x->data + i * stride, sizeof(float));
        else
            memcpy(&row.doubles[i], x->data + i * stride, sizeof(double));
    }
    return try_row(&row, term_count, arrays[1].data);
}

INLINE unsigned run_reduction(kernel_id id, single_row_function *const *functions, int type,
                              const array_view *arrays, int axis) {
    const array_view *x = &arrays[0];
    if (x->ndim == 1) {
        single_row_function *try_row = functions[type - NPY_FLOAT];
        ptrdiff_t item_size = type == NPY_FLOAT ? sizeof(float) : sizeof(double);
        simd_env caller = enter_default_simd_env();
        bool is_done = x->strides[0] == item_size ? try_row(x->data, x->shape[0], arrays[1].data)
                                                  : try_strided_row(try_row, type, arrays);
        restore_simd_env(&caller);
        if (is_done)
            return 0;
    }
    return run_axis_job(id, type, arrays, axis);
}

/* `type` is NPY_FLOAT or NPY_DOUBLE. `arrays` holds the inputs and then the output, which overlaps
 * none of them, and is contiguous if it has one dimension. An elementwise function broadcasts its
 * inputs to the output, and ignores `axis`. The others need an input with at least one dimension.
 * The result is nonzero if an allocation failed. */
typedef unsigned c_function(int type, const array_view *arrays, int axis);

static unsigned call_logaddexp(int type, const array_view *arrays, int Py_UNUSED(axis)) {
    return run_elementwise(KERNEL_logaddexp, type, arrays, 3);
}

static unsigned call_logsubexp(int type, const array_view *arrays, int Py_UNUSED(axis)) {
    return run_elementwise(KERNEL_logsubexp, type, arrays, 3);
}

static unsigned call_log1mexp(int type, const array_view *arrays, int Py_UNUSED(axis)) {
    return run_elementwise(KERNEL_log1mexp, type, arrays, 2);
}

static unsigned call_logsumexp(int type, const array_view *arrays, int axis) {
    return run_reduction(KERNEL_logsumexp, active_target->logsumexp_row, type, arrays, axis);
}

static unsigned call_softmax(int type, const array_view *arrays, int axis) {
    return run_reduction(KERNEL_softmax, active_target->softmax_row, type, arrays, axis);
}

static unsigned call_log_softmax(int type, const array_view *arrays, int axis) {
    return run_reduction(KERNEL_log_softmax, active_target->log_softmax_row, type, arrays, axis);
}

static unsigned call_logcumsumexp(int type, const array_view *arrays, int axis) {
    return run_axis_job(KERNEL_logcumsumexp, type, arrays, axis);
}

static const struct {
    const char *name;
    c_function *function;
} c_functions[] = {
    {"logaddexp", call_logaddexp},       {"logsubexp", call_logsubexp},
    {"log1mexp", call_log1mexp},         {"logsumexp", call_logsumexp},
    {"softmax", call_softmax},           {"log_softmax", call_log_softmax},
    {"logcumsumexp", call_logcumsumexp},
};

PyObject *get_c_function_address(PyObject *Py_UNUSED(module), PyObject *name) {
    for (size_t i = 0; i < sizeof c_functions / sizeof *c_functions && PyUnicode_Check(name); i++)
        if (PyUnicode_CompareWithASCIIString(name, c_functions[i].name) == 0)
            return PyLong_FromVoidPtr((void *)c_functions[i].function);
    return PyErr_Format(PyExc_ValueError, "there is no C function named %R", name);
}
