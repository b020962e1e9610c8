/* The module's functions on arrays of labels. _npy_logspace.pyi documents them. */
#include "bindings/binding.h"

#include "runtime/labels.h"

int parse_indices(PyObject *object, void *result) {
    PyArrayObject *array = (PyArrayObject *)object;
    if (!PyArray_Check(object) || PyArray_NDIM(array) != 1 || !PyArray_ISCARRAY_RO(array) ||
        !PyArray_EquivTypenums(PyArray_TYPE(array), NPY_INTP))
        return PyErr_Format(PyExc_TypeError, "%R is not a contiguous vector of intp", object), 0;
    label_array *labels = result;
    labels->values = PyArray_DATA(array), labels->count = PyArray_DIM(array, 0);
    return 1;
}

static PyObject *allocate_indices(npy_intp count) { return PyArray_SimpleNew(1, &count, NPY_INTP); }
static void *get_data(PyObject *array) { return PyArray_DATA((PyArrayObject *)array); }

PyObject *find_group_starts(PyObject *Py_UNUSED(module), PyObject *args) {
    label_array labels;
    if (!PyArg_ParseTuple(args, "O&n", parse_indices, &labels, &labels.group_count))
        return NULL;
    PyObject *starts = allocate_indices(labels.group_count);
    if (!starts)
        return NULL;
    PyThreadState *thread = release_gil(labels.count);
    bool is_sorted = find_sorted_starts(labels, get_data(starts));
    acquire_gil(thread);
    return is_sorted ? starts : (Py_DECREF(starts), Py_NewRef(Py_None));
}

PyObject *sort_into_groups(PyObject *Py_UNUSED(module), PyObject *args) {
    label_array labels;
    if (!PyArg_ParseTuple(args, "O&n", parse_indices, &labels, &labels.group_count))
        return NULL;
    PyObject *starts = allocate_indices(labels.group_count);
    PyObject *order = starts ? allocate_indices(labels.count) : NULL;
    PyObject *results = Py_BuildValue("NN", starts, order);
    if (!results)
        return NULL;
    PyThreadState *thread = release_gil(labels.count);
    unsigned status = sort_by_label(labels, get_data(starts), get_data(order));
    acquire_gil(thread);
    if (check_aborted(status) == 0 && status & STATUS_INVALID)
        PyErr_SetString(PyExc_ValueError, "a label is negative, or exceeds the group count");
    return PyErr_Occurred() ? Py_DECREF(results), NULL : results;
}

PyObject *number_labels(PyObject *Py_UNUSED(module), PyObject *args) {
    label_array labels;
    if (!PyArg_ParseTuple(args, "O&", parse_indices, &labels))
        return NULL;
    PyObject *numbers = allocate_indices(labels.count), *results = NULL;
    PyObject *keys = numbers ? allocate_indices(labels.count) : NULL;
    if (keys) {
        PyThreadState *thread = release_gil(labels.count);
        ptrdiff_t count =
            compact_labels(labels.values, labels.count, get_data(numbers), get_data(keys));
        acquire_gil(thread);
        results = count < 0 ? PyErr_NoMemory()
                            : Py_BuildValue("ON", numbers, PySequence_GetSlice(keys, 0, count));
    }
    Py_XDECREF(numbers), Py_XDECREF(keys);
    return results;
}

PyObject *scatter_terms(PyObject *Py_UNUSED(module), PyObject *args) {
    PyArrayObject *x;
    PyArray_Descr *dtype;
    label_array labels;
    job j;
    if (!PyArg_ParseTuple(args, "O!O!O&n", &PyArray_Type, &x, &PyArrayDescr_Type, &dtype,
                          parse_indices, &labels, &labels.group_count))
        return NULL;
    if (!init_typed_job(&j, KERNEL_logsumexp, dtype->type_num) || j.is_complex ||
        !set_operand(&j, 0, PyArray_DATA(x), PyArray_TYPE(x)) || !PyArray_ISBEHAVED_RO(x) ||
        PyArray_NDIM(x) != 1 || PyArray_DIM(x, 0) != labels.count || labels.group_count < 1)
        return PyErr_Format(PyExc_ValueError, "`x` is not a real term for each label");
    scatter_reduction r = plan_scatter_reduction(j.operands[0], PyArray_STRIDE(x, 0), labels);
    npy_intp shape[] = {r.partition_count, r.bin_stride, BIN_FIELD_COUNT};
    PyObject *bins = PyArray_SimpleNew(3, shape, get_real_type(dtype->type_num));
    if (!bins)
        return NULL;
    r.bins = get_data(bins);
    PyThreadState *thread = release_gil(labels.count);
    run_scatter_reduction(j.table, &r);
    acquire_gil(thread);
    return check_aborted(0) < 0 ? Py_DECREF(bins), NULL : bins;
}
