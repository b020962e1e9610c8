/* Runs any kernel on whole arrays. NumPy feeds a gufunc loop one outer dimension at a time; this
 * shows the runtime every dimension at once, and it takes several axes and a mask.
 *
 * The checks here only keep memory safe. The Python layer reports errors in a user's arguments. */
#include "bindings/binding.h"

static bool reject(call *c, int index, const char *rejection) {
    c->rejected_index = index, c->rejection = rejection;
    return false;
}

int count_fields(const call *c, int index) {
    const kernel *k = c->job->kernel;
    bool is_suffix = index == SUFFIX || c->job->stage == STAGE_COMBINE_SUFFIXES;
    return (is_suffix ? k->suffix : k->aggregate).field_count;
}

/* An array of aggregates has an extra first axis, for their fields. */
static int get_ndim(const call *c, int index) {
    return PyArray_NDIM(c->arrays[index]) - (index > WHERE);
}
static npy_intp get_size(const call *c, int index, int axis) {
    return PyArray_DIM(c->arrays[index], axis + (index > WHERE));
}

/* The length of a reduced axis in an operand with a value for each row. */
static npy_intp get_collapsed_size(const call *c) {
    return c->segments.starts ? c->segments.count : 1;
}

static bool bind_elements(call *c, int index, bool is_output) {
    PyArrayObject *array = c->arrays[index];
    int type = PyArray_TYPE(array);
    if (!(is_output ? PyArray_ISBEHAVED(array) : PyArray_ISBEHAVED_RO(array)))
        return reject(c, index, "is unaligned, byte-swapped or read-only");
    if (index <= WHERE)
        return (set_operand(c->job, index, PyArray_DATA(array), type) &&
                (!is_output || type == c->type || PyArray_EquivTypenums(type, c->type))) ||
               reject(c, index, "has an unsupported dtype");
    int field_count = count_fields(c, index);
    if (type != get_real_type(c->type) || get_ndim(c, index) < 0 ||
        PyArray_DIM(array, 0) != field_count)
        return reject(c, index, "does not have the dtype and fields of the kernel's aggregate");
    c->job->operands[index] =
        (operand){PyArray_DATA(array), STORAGE_NATIVE, field_count, PyArray_STRIDE(array, 0)};
    return true;
}

/* Sets an operand's strides, from the last dimension backwards as broadcasting does. */
static bool bind_operand(call *c, int index) {
    bool is_output = c->outputs & OPERAND(index), is_per_row = c->row_operands & OPERAND(index);
    bool can_broadcast = !is_output && !(c->unbroadcast_inputs & OPERAND(index));
    int axis = get_ndim(c, index);
    bool omits_axes = is_output ? !c->keepdims && index < WHERE
                                : c->can_row_inputs_omit_axes && axis < c->job->ndim;
    if (!bind_elements(c, index, is_output))
        return false;
    for (dimension *d = c->job->dims + c->job->ndim; d-- > c->job->dims;) {
        bool is_collapsed = is_per_row && d->is_reduced, is_omitted = is_collapsed && omits_axes;
        npy_intp size = !is_omitted && --axis >= 0 ? get_size(c, index, axis) : 1;
        if (size != (is_collapsed ? get_collapsed_size(c) : d->size) &&
            !(can_broadcast && size == 1))
            return reject(c, index, "does not broadcast to the shape of the other operands");
        d->strides[index] =
            size == 1 ? 0 : PyArray_STRIDE(c->arrays[index], axis + (index > WHERE));
    }
    return axis == 0 || (axis < 0 && can_broadcast) || reject(c, index, "has the wrong ndim");
}

/* The job's shape is that of the inputs with a value at each step, or else that of the prefix. */
static bool find_shape(call *c) {
    job *j = c->job;
    unsigned sources = c->inputs & ~c->row_operands & ~OPERAND(WHERE);
    sources = sources ? sources : OPERAND(PREFIX);
    FOR_EACH_IN_SET(i, sources) j->ndim = (int)max_size(j->ndim, get_ndim(c, i));
    double element_count = 1;
    for (int d = 0; d < j->ndim; d++) {
        j->dims[d] = (dimension){.size = 1, .is_reduced = c->axes >> d & 1};
        FOR_EACH_IN_SET(i, sources) {
            int axis = d - j->ndim + get_ndim(c, i);
            if (axis >= 0 && j->dims[d].size == 1)
                j->dims[d].size = get_size(c, i, axis);
        }
        element_count *= (double)max_size(j->dims[d].size, 1);
    }
    int kind = j->kernel->kind, first = get_first_operand(sources);
    if (element_count >= (double)PTRDIFF_MAX)
        return reject(c, first, "broadcasts to more elements than an array can have");
    return ((j->ndim == NPY_MAXDIMS || c->axes >> j->ndim == 0) &&
            (kind == REDUCTION || __builtin_popcountll(c->axes) == (kind != ELEMENTWISE))) ||
           reject(c, first, "does not have the given axes");
}

static bool bind_inputs(call *c) {
    const kernel *k = c->job->kernel;
    c->row_operands = k->finalize.reads | k->finalize.writes | OPERAND(PREFIX) | OPERAND(SUFFIX);
    FOR_EACH_IN_SET(i, c->inputs) {
        if (!c->arrays[i] || (i == WHERE && k->kind >= SCAN))
            return reject(c, i, "is missing, or is a mask in a scan");
    }
    bool is_valid = find_shape(c);
    FOR_EACH_IN_SET(i, c->inputs) is_valid = is_valid && bind_operand(c, i);
    return is_valid;
}

/* ---- Outputs are allocated in the memory order of the inputs ---- */

/* Returns 1 if dimension a is outside b in memory, -1 if inside, or 0 if no input tells. The first
 * input that tells decides, except that in an elementwise call C order wins, as in a ufunc. */
static int compare_strides(const call *c, int a, int b) {
    int order = 0;
    FOR_EACH_IN_SET(i, c->inputs & ~OPERAND(WHERE)) {
        ptrdiff_t first = abs_stride(c->job->dims[a].strides[i]),
                  second = abs_stride(c->job->dims[b].strides[i]);
        if (first && second && (order == 0 || (order < 0 && c->job->kernel->kind == ELEMENTWISE)))
            order = first >= second ? 1 : -1;
    }
    return order;
}

/* Sorts the output's axes from the innermost outwards. source_dims maps them to the job's. */
static void sort_axes(const call *c, int ndim, const int *source_dims, int *sorted_axes) {
    for (int count = 0; count < ndim; count++) {
        int axis = ndim - 1 - count, index = count;
        for (int k = count - 1; k >= 0; k--) {
            int order = compare_strides(c, source_dims[axis], source_dims[sorted_axes[k]]);
            if (order > 0)
                break;
            index = order < 0 ? k : index;
        }
        for (int k = count; k > index; k--)
            sorted_axes[k] = sorted_axes[k - 1];
        sorted_axes[index] = axis;
    }
}

/* An array of aggregates keeps the reduced axes, and has an outermost axis for the fields. */
static PyObject *allocate_output(const call *c, int index) {
    const job *j = c->job;
    int source_dims[NPY_MAXDIMS], sorted_axes[NPY_MAXDIMS], ndim = 0, has_fields = index > WHERE;
    npy_intp shape[1 + NPY_MAXDIMS], strides[1 + NPY_MAXDIMS];
    for (int d = 0; d < j->ndim; d++) {
        bool is_collapsed = c->row_operands & OPERAND(index) && j->dims[d].is_reduced;
        if (!is_collapsed || c->keepdims || has_fields) {
            source_dims[ndim++] = d;
            shape[ndim] = is_collapsed ? get_collapsed_size(c) : j->dims[d].size;
        }
    }
    sort_axes(c, ndim, source_dims, sorted_axes);
    PyArray_Descr *dtype = PyArray_DescrFromType(has_fields ? get_real_type(c->type) : c->type);
    size_t stride = (size_t)PyDataType_ELSIZE(dtype);
    for (int k = 0; k < ndim; k++) {
        strides[1 + sorted_axes[k]] = (npy_intp)stride;
        stride *= (size_t)max_size(1, shape[1 + sorted_axes[k]]);
    }
    shape[0] = count_fields(c, index), strides[0] = (npy_intp)stride;
    return PyArray_NewFromDescr(&PyArray_Type, dtype, ndim + has_fields, shape + !has_fields,
                                strides + !has_fields, NULL, 0, NULL);
}

/* As in `reduceat`, a start may be the axis's length only if its segment may be empty. */
static bool check_segments(call *c) {
    const segment_list *s = &c->segments;
    if (__builtin_popcountll(c->axes) != 1 || (s->order && c->order_count != count_steps(c->job)))
        return reject(c, 0, "does not have the one axis of the segments");
    for (ptrdiff_t k = 0, length = count_steps(c->job); k < s->count; k++)
        if (s->starts[k] < 0 || s->starts[k] > length - s->min_length)
            return PyErr_Format(PyExc_IndexError, "index %zd out-of-bounds in %s [0, %zd)",
                                s->starts[k], c->name, length);
    return true;
}

static unsigned run_call_job(call *c) {
    PyThreadState *thread = release_gil(count_rows(c->job) * count_steps(c->job));
    unsigned status = c->segments.starts ? run_segmented_job(c->job, c->segments) : run_job(c->job);
    acquire_gil(thread);
    return status;
}

PyObject *run_call(call *c) {
    bool is_valid = bind_inputs(c) && (!c->segments.starts || check_segments(c));
    PyObject *results = is_valid ? PyTuple_New(__builtin_popcount(c->outputs)) : NULL;
    int count = 0;
    FOR_EACH_IN_SET(i, results ? c->outputs : 0) {
        PyObject *output =
            c->arrays[i] ? Py_NewRef((PyObject *)c->arrays[i]) : allocate_output(c, i);
        c->arrays[i] = (PyArrayObject *)output;
        if (!output || PyTuple_SetItem(results, count++, output) < 0 || !bind_operand(c, i)) {
            Py_DECREF(results);
            return NULL;
        }
    }
    if (results && report_status(c->name, run_call_job(c)) < 0)
        Py_CLEAR(results);
    return results;
}
