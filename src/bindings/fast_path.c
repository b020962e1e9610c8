/* The fast path of a public function, for calls in which Python's argument handling would take
 * longer than a small kernel does. It accepts or declines, and leaves every error in an argument to
 * the general path. npy_logspace/_dispatch/fast_path.py configures it from a schema. */
#include "bindings/binding.h"

/* Each argument goes to the slot of its role, and the kernel's inputs have the first slots. A
 * parameter with no role has a later slot, which must hold a required value. */
enum { AXIS = MAX_KERNEL_OPERANDS, MASK, OUT, DTYPE, KEEPDIMS, REVERSE, EXCLUSIVE, ROLE_COUNT };
enum { SLOT_COUNT = 24 };

/* Casting a larger input would waste too much time if the call is then declined. */
enum { MAX_CAST_SIZE = 4096 };

typedef struct {
    PyMethodDef method;
    kernel_id kernel;
    int input_count, output_count, is_gradient, is_ufunc, has_term_count, has_sign, takes_masks,
        positional_count;
    PyObject *names[SLOT_COUNT];                           /* of the parameters, ended by null */
    unsigned char slots[SLOT_COUNT];                       /* of the parameters */
    PyObject *defaults[SLOT_COUNT], *required[SLOT_COUNT]; /* of the slots */
    PyObject *next, *general_path; /* `next` is for the function's next kernel, or is None */
} fast_path;

/* ---- Each conversion returns null, perhaps with an error set, to decline ---- */

/* Reads a float, or an int that a double represents exactly. */
static bool read_number(PyObject *item, double *value) {
    int overflow = 1;
    if (PyFloat_CheckExact(item) || Py_IS_TYPE(item, &PyDoubleArrType_Type))
        return *value = PyFloat_AsDouble(item), true;
    *value = PyLong_CheckExact(item) ? (double)PyLong_AsLongLongAndOverflow(item, &overflow) : 0;
    return !overflow && fabs(*value) < 0x1p53;
}

/* Accepts an array, a NumPy scalar, or a flat list or tuple of numbers. */
static PyObject *convert_array(PyObject *value) {
    if (PyArray_CheckExact(value))
        return Py_NewRef(value);
    if (!PyList_CheckExact(value) && !PyTuple_CheckExact(value))
        return PyArray_CheckAnyScalarExact(value) ? PyArray_FromScalar(value, NULL) : NULL;
#ifdef Py_GIL_DISABLED /* another thread could free a list's item while it is borrowed */
    PyObject *items = PySequence_Tuple(value);
#else
    PyObject *items = Py_NewRef(value);
#endif
    npy_intp size = items ? Py_SIZE(items) : 0;
    PyObject *array = items ? PyArray_SimpleNew(1, &size, NPY_DOUBLE) : NULL;
    for (npy_intp i = 0; array && i < size; i++) {
        PyObject *item = (PyList_CheckExact(items) ? PyList_GetItem : PyTuple_GetItem)(items, i);
        if (!item || !read_number(item, (double *)PyArray_DATA((PyArrayObject *)array) + i))
            Py_CLEAR(array);
    }
    Py_XDECREF(items);
    return array;
}

/* Accepts a numpy.ma.MaskedArray with no other base class, and returns the `where` for its mask. */
static PyObject *convert_mask(PyObject *value) {
    bool is_numeric = PyArray_Check(value) && PyArray_ISNUMBER((PyArrayObject *)value);
    PyObject *name = is_numeric ? PyType_GetName(Py_TYPE(value)) : NULL;
    bool is_masked = name && PyUnicode_CompareWithASCIIString(name, "MaskedArray") == 0;
    PyObject *base = is_masked ? PyObject_GetAttrString(value, "baseclass") : NULL;
    PyObject *mask = NULL, *where = NULL;
    if (base == (PyObject *)&PyArray_Type && (mask = PyObject_GetAttrString(value, "mask")))
        where = PyArray_Check(mask) ? PyNumber_Invert(mask) : Py_NewRef(Py_True);
    Py_XDECREF(name), Py_XDECREF(base), Py_XDECREF(mask);
    return where;
}

/* Accepts a number in the normal range of the kernel's precision. Only a ufunc narrows it. */
static PyArrayObject *convert_number(const fast_path *f, double value, int type) {
    bool is_float32 = get_real_type(type) == NPY_FLOAT;
    if (is_float32 && isfinite(value) && value != 0 &&
        (fabs(value) < FLT_MIN || fabs(value) > FLT_MAX))
        return NULL;
    type = is_float32 && type != NPY_CFLOAT && !f->is_ufunc ? NPY_FLOAT : type;
    PyObject *number = PyFloat_FromDouble(value);
    PyArrayObject *array = number ? (PyArrayObject *)PyArray_SimpleNew(0, NULL, type) : NULL;
    if (array && PyArray_Pack(PyArray_DESCR(array), PyArray_DATA(array), number) < 0)
        Py_CLEAR(array);
    Py_XDECREF(number);
    return array;
}

/* Accepts an array that casts safely to the call's type, and takes the reference to it. A ufunc
 * also rounds its inputs to a narrower `dtype`. */
static PyArrayObject *cast_array(const call *c, PyArrayObject *array, bool can_round) {
    if (PyArray_TYPE(array) == c->type)
        return array;
    bool is_safe = PyArray_CanCastSafely(PyArray_TYPE(array), c->type);
    if (is_safe && set_operand(c->job, 0, NULL, PyArray_TYPE(array)))
        return array; /* the drivers convert it as they load it */
    bool can_cast = is_safe || (can_round && PyArray_ISFLOAT(array));
    PyObject *copy = can_cast && PyArray_SIZE(array) < MAX_CAST_SIZE
                         ? PyArray_FROM_OTF((PyObject *)array, c->type, NPY_ARRAY_FORCECAST)
                         : NULL;
    Py_DECREF((PyObject *)array);
    return (PyArrayObject *)copy;
}

/* Starts the job in the type of `dtype`, or else of the widest array, and finds the axes. */
static bool convert_inputs(const fast_path *f, PyObject *const *arguments, call *c) {
    int ndim = 0;
    for (int i = 0; i < f->input_count; i++) {
        if (!c->arrays[i] && !(c->arrays[i] = (PyArrayObject *)convert_array(arguments[i])))
            continue;
        int type = PyArray_TYPE(c->arrays[i]);
        if ((unsigned)type > NPY_CLONGDOUBLE && get_real_type(type) == NPY_NOTYPE)
            return false;
        if (c->type == NPY_BOOL || (c->type != type && !PyArray_CanCastSafely(type, c->type)))
            c->type = type;
        ndim = (int)max_size(ndim, PyArray_NDIM(c->arrays[i]));
    }
    if (arguments[DTYPE] != Py_None)
        c->type = get_type_number(arguments[DTYPE]);
    else if (NPY_INT <= c->type && c->type <= NPY_ULONGLONG) /* for ufuncs and functions alike */
        c->type = NPY_DOUBLE;
    if (ndim == 0 || !init_typed_job(c->job, f->kernel, c->type))
        return false;
    int kind = c->job->kernel->kind;
    if (kind != ELEMENTWISE && !(c->axes = get_axis_bits(arguments[AXIS], ndim, kind == REDUCTION)))
        return false;
    bool can_round = f->is_ufunc && kind == ELEMENTWISE && arguments[DTYPE] != Py_None;
    for (int i = 0; i < f->input_count; i++) {
        double value;
        if (c->arrays[i])
            c->arrays[i] = cast_array(c, c->arrays[i], can_round);
        else if (read_number(arguments[i], &value))
            c->arrays[i] = convert_number(f, value, c->type);
        if (!c->arrays[i])
            return false;
    }
    double term_count = 1;
    for (int d = 0; f->has_term_count && d < ndim; d++)
        term_count *= c->axes >> d & 1 ? (double)PyArray_DIM(c->arrays[0], d) : 1;
    return !f->has_term_count || (c->arrays[1] = convert_number(f, term_count, c->type));
}

/* ---- Options and results ---- */

/* The address of the array's lowest byte, or of the one after its highest. */
static uintptr_t get_bound(PyArrayObject *array, bool is_end) {
    npy_intp offset = is_end ? PyArray_ITEMSIZE(array) : 0;
    for (int d = 0; d < PyArray_NDIM(array); d++)
        if ((PyArray_STRIDE(array, d) > 0) == is_end)
            offset += (PyArray_DIM(array, d) - 1) * PyArray_STRIDE(array, d);
    return (uintptr_t)PyArray_DATA(array) + (uintptr_t)offset;
}

/* Whether `out` shares no memory with each input, or is that input and has a value at each step. */
static bool can_write_directly(const call *c, PyArrayObject *out) {
    FOR_EACH_IN_SET(i, c->inputs) {
        if (!(c->arrays[i] == out && c->job->kernel->compute_outputs.writes) &&
            get_bound(out, false) < get_bound(c->arrays[i], true) &&
            get_bound(c->arrays[i], false) < get_bound(out, true))
            return false;
    }
    return true;
}

static bool apply_options(const fast_path *f, PyObject *const *arguments, call *c) {
    PyObject *where = arguments[MASK], *out = arguments[OUT];
    bool has_mask = where != Py_None && where != Py_True;
    /* NumPy warns about a ufunc's `where` with no `out`. */
    bool can_mask = c->job->kernel->kind == ELEMENTWISE ? out != Py_None : !f->has_term_count;
    int first_output = f->input_count + f->has_term_count;
    c->keepdims = arguments[KEEPDIMS] == Py_True;
    c->job->is_reversed = arguments[REVERSE] == Py_True;
    c->job->is_exclusive = arguments[EXCLUSIVE] == Py_True;
    c->inputs = (OPERAND(first_output) - 1) | (has_mask ? OPERAND(WHERE) : 0);
    c->outputs = (OPERAND(f->output_count) - 1) << first_output;
    /* The gradient of a broadcast input would have to be summed. */
    c->unbroadcast_inputs = f->is_gradient ? OPERAND(f->output_count) - 1 : 0;
    c->arrays[WHERE] = (PyArrayObject *)where;
    c->arrays[first_output] = out == Py_None ? NULL : (PyArrayObject *)out;
    return PyBool_Check(arguments[KEEPDIMS]) && PyBool_Check(arguments[REVERSE]) &&
           PyBool_Check(arguments[EXCLUSIVE]) &&
           (!has_mask || (PyArray_CheckExact(where) && can_mask)) &&
           (out == Py_None ||
            (PyArray_CheckExact(out) && can_write_directly(c, c->arrays[first_output])));
}

/* Replaces 0-d arrays by NumPy scalars, unless one is `out`, and a tuple of one by its item. */
static PyObject *unwrap_results(const fast_path *f, PyObject *results, PyObject *out) {
    for (Py_ssize_t i = 0, count = Py_SIZE(results); i < count; i++) {
        PyObject *item = PyTuple_GetItem(results, i);
        item = f->has_sign && i == 0 ? PyObject_GetAttrString(item, "real") : Py_NewRef(item);
        item = item == out ? item : PyArray_Return((PyArrayObject *)item);
        if (count == 1 || !item || PyTuple_SetItem(results, i, item) < 0)
            return Py_DECREF(results), count == 1 ? item : NULL;
    }
    return results;
}

/* Keywords are interned, so they are compared by address. */
static bool bind_arguments(const fast_path *f, PyObject *const *args, Py_ssize_t count,
                           PyObject *keywords, PyObject **slots) {
    if (count > f->positional_count)
        return false;
    memcpy(slots, f->defaults, sizeof f->defaults);
    for (Py_ssize_t i = 0; i < count + (keywords ? Py_SIZE(keywords) : 0); i++) {
        PyObject *name = i < count ? f->names[i] : PyTuple_GetItem(keywords, i - count);
        Py_ssize_t index = min_size(i, count);
        while (f->names[index] && f->names[index] != name)
            index++;
        if (!f->names[index])
            return false;
        slots[f->slots[index]] = args[i];
    }
    return memcmp(slots + ROLE_COUNT, f->required + ROLE_COUNT,
                  sizeof(PyObject * [SLOT_COUNT - ROLE_COUNT])) == 0;
}

PyObject *try_fast_path(PyObject *owner, PyObject *const *args, Py_ssize_t count,
                        PyObject *keywords) {
    const fast_path *f = PyModule_GetState(owner);
    PyObject *arguments[SLOT_COUNT], *results = NULL;
    job j;
    call c = {.job = &j, .name = f->method.ml_name, .can_row_inputs_omit_axes = true};
    if (!bind_arguments(f, args, count, keywords, arguments))
        return PyCFunction_Check(f->next)
                   ? try_fast_path(PyCFunction_GetSelf(f->next), args, count, keywords)
                   : NULL;
    bool can_take_mask = !PyArray_CheckExact(arguments[0]) && f->takes_masks &&
                         (arguments[MASK] == Py_None || arguments[MASK] == Py_True);
    PyObject *where = can_take_mask ? convert_mask(arguments[0]) : NULL;
    if (where)
        arguments[MASK] = where, c.arrays[0] = (PyArrayObject *)Py_NewRef(arguments[0]);
    if (convert_inputs(f, arguments, &c) && apply_options(f, arguments, &c))
        results = run_call(&c);
    for (int i = 0; i < f->input_count + f->has_term_count; i++)
        Py_XDECREF((PyObject *)c.arrays[i]);
    Py_XDECREF(where);
    return results ? unwrap_results(f, results, arguments[OUT]) : NULL;
}

static PyObject *call_function(PyObject *owner, PyObject *const *args, Py_ssize_t count,
                               PyObject *keywords) {
    PyObject *result = try_fast_path(owner, args, count, keywords);
    PyObject *general_path = ((fast_path *)PyModule_GetState(owner))->general_path;
    return result || PyErr_Occurred() ? result : forward_call(general_path, args, count, keywords);
}

/* The configuration is the state of a module of its own, because only a function whose `__self__`
 * is a module is pickled by name. It is made once, on import, so `args` is never released. */
PyObject *make_fast_path(PyObject *Py_UNUSED(module), PyObject *args) {
    static PyModuleDef definition = {PyModuleDef_HEAD_INIT, .m_name = "fast_path",
                                     .m_size = sizeof(fast_path)};
    PyObject *owner = PyModule_Create(&definition), *names, *slots, *defaults, *required;
    fast_path *f = owner ? PyModule_GetState(owner) : NULL;
    if (!f || !PyArg_ParseTuple(Py_NewRef(args), "ss(O&iipppppiOOOO)OO", &f->method.ml_name,
                                &f->method.ml_doc, parse_kernel_id, &f->kernel, &f->input_count,
                                &f->output_count, &f->is_gradient, &f->is_ufunc, &f->has_term_count,
                                &f->has_sign, &f->takes_masks, &f->positional_count, &names, &slots,
                                &defaults, &required, &f->next, &f->general_path))
        return NULL;
    for (int i = 0; i < SLOT_COUNT; i++) {
        f->names[i] = i < PyTuple_Size(names) ? PyTuple_GetItem(names, i) : NULL;
        f->slots[i] = f->names[i] ? PyLong_AsLong(PyTuple_GetItem(slots, i)) : 0;
        f->defaults[i] = PyTuple_GetItem(defaults, i);
        f->required[i] = PyTuple_GetItem(required, i);
    }
    f->method.ml_meth = (PyCFunction)(void (*)(void))call_function;
    f->method.ml_flags = METH_FASTCALL | METH_KEYWORDS;
    return PyErr_Occurred() ? NULL : PyCFunction_New(&f->method, owner);
}
