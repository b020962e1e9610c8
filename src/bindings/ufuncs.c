/* Creates a ufunc or gufunc for a kernel, and registers its loops. Python has the table of them. */
#include "bindings/binding.h"

#include <fenv.h>

/* The ufunc's `data`, which NumPy reads only for legacy loops, holds its kernel_id. */
static int call_loop(inner_loop *loop, PyArrayMethod_Context *context, char *const *data,
                     const npy_intp *sizes, const npy_intp *strides) {
    PyUFuncObject *ufunc = (PyUFuncObject *)context->caller;
    PyArray_Descr *dtype = context->descriptors[0];
    unsigned status =
        loop(&(loop_call){(kernel_id)(uintptr_t)ufunc->data, dtype->type_num, ufunc->nargs,
                          PyDataType_ELSIZE(dtype), data, sizes, strides});
    if (status & (STATUS_INVALID | STATUS_OVERFLOW))
        feraiseexcept((status & STATUS_INVALID ? FE_INVALID : 0) |
                      (status & STATUS_OVERFLOW ? FE_OVERFLOW : 0));
    return check_aborted(status);
}

static int call_strided_loop(PyArrayMethod_Context *context, char *const *data,
                             const npy_intp *sizes, const npy_intp *strides,
                             NpyAuxData *Py_UNUSED(auxiliary)) {
    bool is_gufunc = ((PyUFuncObject *)context->caller)->core_enabled;
    return call_loop(is_gufunc ? run_core_loop : run_elementwise_loop, context, data, sizes,
                     strides);
}

static int call_indexed_loop(PyArrayMethod_Context *context, char *const *data,
                             const npy_intp *sizes, const npy_intp *strides,
                             NpyAuxData *Py_UNUSED(auxiliary)) {
    return call_loop(run_indexed_loop, context, data, sizes, strides);
}

static int get_initial_value(PyArrayMethod_Context *context, npy_bool Py_UNUSED(is_empty),
                             void *initial) {
    PyObject *identity = ((PyUFuncObject *)context->caller)->identity_value;
    return PyArray_Pack(context->descriptors[0], initial, identity) < 0 ? -1 : 1;
}

PyObject *add_ufunc_loop(PyObject *Py_UNUSED(module), PyObject *args) {
    PyUFuncObject *ufunc;
    PyArray_Descr *descriptor;
    if (!PyArg_ParseTuple(args, "O!O!", &PyUFunc_Type, &ufunc, &PyArrayDescr_Type, &descriptor))
        return NULL;
    if (get_real_type(descriptor->type_num) == NPY_NOTYPE)
        return PyErr_Format(PyExc_TypeError, "there are no kernels for dtype %S", descriptor);
    bool is_sum = ufunc->identity == PyUFunc_IdentityValue;
    PyType_Slot slots[] = {
        {NPY_METH_strided_loop, (void *)call_strided_loop},
        {is_sum ? NPY_METH_get_reduction_initial : 0,
         (void *)get_initial_value}, /* 0 ends the list */
        {NPY_METH_contiguous_indexed_loop, (void *)call_indexed_loop},
        {0, NULL},
    };
    /* NumPy would keep the GIL for one long row, so a gufunc's loop releases it itself. */
    NPY_ARRAYMETHOD_FLAGS flags = ufunc->core_enabled ? NPY_METH_REQUIRES_PYAPI
                                  : is_sum            ? NPY_METH_IS_REORDERABLE
                                                      : 0;
    PyArray_DTypeMeta *dtype = NPY_DTYPE((PyObject *)descriptor), *dtypes[] = {dtype, dtype, dtype};
    PyArrayMethod_Spec spec = {ufunc->name, ufunc->nin, 1, NPY_NO_CASTING, flags, dtypes, slots};
    return PyUFunc_AddLoopFromSpec((PyObject *)ufunc, &spec) < 0 ? NULL : Py_NewRef(Py_None);
}

/* The ufunc borrows its strings from `args`, which its `obj` keeps alive. */
PyObject *make_ufunc(PyObject *Py_UNUSED(module), PyObject *args) {
    PyObject *fast_path, *hook, *identity;
    const char *name, *doc, *signature, *types;
    kernel_id id;
    int input_count;
    if (!PyArg_ParseTuple(args, "OOssO&izOy", &fast_path, &hook, &name, &doc, parse_kernel_id, &id,
                          &input_count, &signature, &identity, &types))
        return NULL;
    PyUFuncObject *ufunc = (PyUFuncObject *)PyUFunc_FromFuncAndDataAndSignatureAndIdentity(
        NULL, NULL, NULL, 0, input_count, 1,
        identity == Py_None ? PyUFunc_None : PyUFunc_IdentityValue, name, doc, 0, signature,
        identity);
    if (ufunc) { /* listing the types gives NumPy's own promotion, and `.types`, to the loops */
        ufunc->types = types, ufunc->ntypes = (int)strlen(types) / ufunc->nargs;
        ufunc->data = (void *)(uintptr_t)id, ufunc->obj = Py_NewRef(args);
        intercept_calls(ufunc);
    }
    return (PyObject *)ufunc;
}
