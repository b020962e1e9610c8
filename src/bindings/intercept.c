/* Diverts a ufunc call before NumPy converts its operands: to the fast path if NumPy would feed the
 * loop in small pieces, and to a hook in Python if NumPy's conversion would lose something. */
#include "bindings/binding.h"

enum {
    MIN_FAST_PATH_SIZE = 1024,     /* measured: NumPy starts a smaller call sooner */
    MAX_LIST_DEPTH = 3,            /* the hook takes deeper lists, which may contain themselves */
    MIN_LARGE_VIEW_SIZE = 1 << 18, /* converting a smaller view takes at most a few megabytes */
};

/* Measured, in units of the time that the fast path takes for one element of a masked call. */
enum { LOOP_CALL_COST = 40, HOOK_COST = 2500, GATHER_COST = 4 };

static PyObject *(*call_numpy)(PyObject *, PyObject *const *, size_t, PyObject *);

static bool is_builtin_operand(PyObject *value, int depth) {
    if (PyArray_CheckExact(value))
        return PyArray_TYPE((PyArrayObject *)value) < NPY_NTYPES_LEGACY;
    if (PyFloat_CheckExact(value) || PyLong_CheckExact(value) || PyBool_Check(value) ||
        PyComplex_CheckExact(value) || value == Py_None || value == Py_Ellipsis)
        return true;
    if (!PyList_CheckExact(value) && !PyTuple_CheckExact(value))
        return PyUnicode_CheckExact(value) || PyArray_CheckAnyScalarExact(value);
    bool is_builtin = depth < MAX_LIST_DEPTH;
    for (Py_ssize_t i = 0, size = PySequence_Size(value); is_builtin && i < size; i++) {
        PyObject *item = PySequence_GetItem(value, i);
        if (!item) /* another thread has shortened the list */
            PyErr_Clear();
        is_builtin = item && is_builtin_operand(item, depth + 1);
        Py_XDECREF(item);
    }
    return is_builtin;
}

/* The limited API of Python 3.11 has no PyObject_Vectorcall. */
PyObject *forward_call(PyObject *function, PyObject *const *args, Py_ssize_t count,
                       PyObject *names) {
    PyObject *positional = PyTuple_New(count), *keywords = PyDict_New();
    bool is_packed = positional && keywords;
    for (Py_ssize_t i = 0; is_packed && i < count + (names ? Py_SIZE(names) : 0); i++)
        is_packed =
            (i < count ? PyTuple_SetItem(positional, i, Py_NewRef(args[i]))
                       : PyDict_SetItem(keywords, PyTuple_GetItem(names, i - count), args[i])) == 0;
    PyObject *result =
        is_packed ? PyObject_CallFunctionObjArgs(function, positional, keywords, NULL) : NULL;
    Py_XDECREF(positional), Py_XDECREF(keywords);
    return result;
}

static PyObject *find_keyword(PyObject *const *values, PyObject *names, const char *name) {
    for (Py_ssize_t i = 0; names && i < Py_SIZE(names); i++)
        if (PyUnicode_CompareWithASCIIString(PyTuple_GetItem(names, i), name) == 0)
            return values[i];
    return NULL;
}

/* NumPy converts a gufunc's input as a whole, which expands a sliding window. It also takes out=x
 * as safe even if `axes` has the two run along different axes. */
static bool is_unsafe_gufunc_input(PyArrayObject *input, PyObject *const *args, Py_ssize_t count,
                                   PyObject *names, int input_count) {
    PyObject *out =
        count > input_count ? args[input_count] : find_keyword(args + count, names, "out");
    bool may_be_out =
        out && (!PyArray_Check(out) || PyArray_DATA((PyArrayObject *)out) == PyArray_DATA(input));
    return (may_be_out && find_keyword(args + count, names, "axes")) ||
           (!PyArray_ISONESEGMENT(input) && PyArray_SIZE(input) >= MIN_LARGE_VIEW_SIZE);
}

static PyObject *intercept(PyObject *object, PyObject *const *args, size_t count_and_flag,
                           PyObject *names) {
    PyUFuncObject *ufunc = (PyUFuncObject *)object;
    Py_ssize_t count = (Py_ssize_t)(count_and_flag & PY_SSIZE_T_MAX);
    PyObject *dtype = find_keyword(args + count, names, "dtype");
    PyArrayObject *where = (PyArrayObject *)find_keyword(args + count, names, "where");
    bool needs_hook = dtype ? get_type_number(dtype) >= NPY_NTYPES_LEGACY
                            : find_keyword(args + count, names, "signature") != NULL;
    double size = 1; /* at least that of the broadcast inputs */
    for (Py_ssize_t i = 0; i < count + (names ? Py_SIZE(names) : 0); i++) {
        needs_hook |= args[i] != dtype && !is_builtin_operand(args[i], 0);
        if (i < ufunc->nin && PyArray_CheckExact(args[i])) {
            PyArrayObject *input = (PyArrayObject *)args[i];
            size *= (double)PyArray_SIZE(input);
            needs_hook |= ufunc->core_enabled &&
                          is_unsafe_gufunc_input(input, args, count, names, ufunc->nin);
        }
    }
    bool should_try_fast_path = size >= MIN_FAST_PATH_SIZE;
    /* NumPy calls the loop for each run of true values, and the hook gathers them instead. */
    if (where && PyArray_CheckExact((PyObject *)where) && PyArray_ISBOOL(where)) {
        npy_intp true_count = PyArray_CountNonzero(where), mask_size = PyArray_SIZE(where);
        npy_intp loop_cost = LOOP_CALL_COST * min_size(true_count, mask_size - true_count + 1);
        needs_hook |= loop_cost > HOOK_COST;
        should_try_fast_path = mask_size <= min_size(LOOP_CALL_COST * true_count,
                                                     HOOK_COST + GATHER_COST * true_count);
    }
    if (should_try_fast_path && !ufunc->core_enabled) {
        PyObject *owner = PyCFunction_GetSelf(PyTuple_GetItem(ufunc->obj, 0));
        PyObject *result = try_fast_path(owner, args, count, names);
        if (result || PyErr_Occurred())
            return result;
    }
    return needs_hook ? forward_call(PyTuple_GetItem(ufunc->obj, 1), args, count, names)
                      : call_numpy(object, args, count_and_flag, names);
}

void intercept_calls(PyUFuncObject *ufunc) {
    call_numpy = ufunc->vectorcall;
    ufunc->vectorcall = (void *)intercept;
}

PyObject *test_builtin_operand(PyObject *Py_UNUSED(module), PyObject *value) {
    return PyBool_FromLong(is_builtin_operand(value, 0));
}

PyObject *call_numpy_ufunc(PyObject *Py_UNUSED(module), PyObject *const *args, Py_ssize_t count,
                           PyObject *names) {
    if (count < 1 || !Py_IS_TYPE(args[0], &PyUFunc_Type))
        return PyErr_Format(PyExc_TypeError, "the first argument must be a ufunc");
    return call_numpy(args[0], args + 1, (size_t)(count - 1), names);
}
