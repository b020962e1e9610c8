/* run_hmm(operation, *operands), which binds arrays to the operands of hmm/job.h. */
#include "bindings/binding.h"

#include "hmm/job.h"
#include "runtime/float_env.h"

static_assert(NPY_MAXDIMS <= HMM_MAX_BATCH_DIMENSIONS, "a batch can have any NumPy shape");

typedef struct {
    const char *name;
    unsigned outputs;
} operation_declaration;

static const operation_declaration operations[] = {
    [HMM_LOG_LIKELIHOOD] = {"hmm_log_likelihood", 0},
    [HMM_FORWARD] = {"hmm_forward", OPERAND(HMM_MARGINALS)},
    [HMM_FORWARD_BACKWARD] = {"hmm_forward_backward", OPERAND(HMM_MARGINALS) | OPERAND(HMM_COUNTS)},
    [HMM_VITERBI] = {"hmm_viterbi", OPERAND(HMM_PATH)},
};

/* The axes after the batch's: t for the T steps, m for the T - 1 matrices, r for the K rows of a
 * matrix and k for the K states. */
static const char *const core_axes[HMM_OPERAND_COUNT] = {
    [HMM_EMISSION] = "tk",  [HMM_TRANSITION] = "mrk", [HMM_INITIAL] = "k",
    [HMM_FINAL] = "k",      [HMM_LENGTH] = "",        [HMM_TOTAL] = "",
    [HMM_MARGINALS] = "tk", [HMM_COUNTS] = "mrk",     [HMM_PATH] = "t",
};

/* Broadcasts an array to the operand's shape. Returns false if the driver cannot access it. */
static bool try_bind_operand(hmm_job *job, int index, PyArrayObject *array, int real_type) {
    bool is_output = index >= HMM_TOTAL, is_integer = index == HMM_LENGTH || index == HMM_PATH;
    int missing_count = job->batch_ndim + (int)strlen(core_axes[index]) - PyArray_NDIM(array);
    if (!PyArray_EquivTypenums(PyArray_TYPE(array), is_integer ? NPY_INTP : real_type) ||
        !(is_output ? PyArray_ISBEHAVED(array) && missing_count == 0
                    : PyArray_ISBEHAVED_RO(array) && missing_count >= 0))
        return false;
    hmm_view *view = &job->views[index];
    view->data = PyArray_DATA(array);
    for (int i = 0; i < PyArray_NDIM(array); i++) {
        int axis = missing_count + i;
        char kind = axis < job->batch_ndim ? 'b' : core_axes[index][axis - job->batch_ndim];
        ptrdiff_t expected_size = kind == 'b'   ? job->batch_shape[axis]
                                  : kind == 't' ? job->step_count
                                  : kind == 'm' ? job->step_count - (job->step_count > 0)
                                                : job->state_count;
        ptrdiff_t *stride = kind == 'b'   ? &job->batch_strides[axis][index]
                            : kind == 'k' ? &view->state_stride
                            : kind == 'r' ? &view->row_stride
                                          : &view->step_stride;
        ptrdiff_t size = PyArray_DIM(array, i);
        if (size != expected_size && (size != 1 || (is_output && kind != 'm')))
            return false;
        *stride = size == 1 ? 0 : PyArray_STRIDE(array, i);
        if (index == HMM_COUNTS && kind == 'm')
            job->count_matrix_count = size;
    }
    return true;
}

PyObject *run_hmm(PyObject *Py_UNUSED(module), PyObject *args) {
    const char *name;
    PyObject *operands[HMM_OPERAND_COUNT];
    if (!PyArg_ParseTuple(args, "sO!OOOOOOOO", &name, &PyArray_Type, &operands[0], &operands[1],
                          &operands[2], &operands[3], &operands[4], &operands[5], &operands[6],
                          &operands[7], &operands[8]))
        return NULL;
    PyArrayObject *emission = (PyArrayObject *)operands[HMM_EMISSION];
    hmm_job job = {.batch_ndim = PyArray_NDIM(emission) - 2};
    while (job.operation < HMM_VITERBI && strcmp(name, operations[job.operation].name) != 0)
        job.operation++;
    int type = PyArray_TYPE(emission);
    if (strcmp(name, operations[job.operation].name) != 0 || job.batch_ndim < 0 ||
        get_real_type(type) != type)
        return PyErr_Format(PyExc_ValueError, "%s: invalid operation or `log_emission`", name);
    /* The matrices of a larger model would take petabytes, and float32 cannot index its states. */
    if (PyArray_DIM(emission, job.batch_ndim + 1) > 1 << 24)
        return PyErr_NoMemory();
    job.step_count = PyArray_DIM(emission, job.batch_ndim);
    job.state_count = (int)PyArray_DIM(emission, job.batch_ndim + 1);
    for (int axis = 0; axis < job.batch_ndim; axis++)
        job.batch_shape[axis] = PyArray_DIM(emission, axis);
    for (int index = 0; index < HMM_OPERAND_COUNT; index++) {
        bool is_used = index <= HMM_TOTAL || operations[job.operation].outputs & OPERAND(index);
        if (is_used && !(PyArray_Check(operands[index]) &&
                         try_bind_operand(&job, index, (PyArrayObject *)operands[index], type)))
            return PyErr_Format(PyExc_ValueError,
                                "%s: operand %d has the wrong type, shape or flags", name, index);
    }

    const dispatch_table *table = active_target->tables[type - NPY_FLOAT];
    bool is_large = (double)PyArray_SIZE(emission) * job.state_count +
                        (double)PyArray_SIZE((PyArrayObject *)operands[HMM_TOTAL]) >=
                    MIN_TERMS_WITHOUT_GIL;
    PyThreadState *thread = is_large ? PyEval_SaveThread() : NULL;
    float_env caller = enter_default_float_env();
    unsigned status = table->run_hmm(&job);
    restore_float_env(&caller);
    if (thread)
        PyEval_RestoreThread(thread);
    return report_status(name, status) < 0 ? NULL : Py_NewRef(Py_None);
}
