/* The extension module: its table of functions, and the settings. */
#define IMPORTS_NUMPY
#include "bindings/binding.h"
#include "runtime/pool.h"
#include "runtime/system.h"

const target *active_target = targets;

static PyObject *list_targets(PyObject *Py_UNUSED(module), PyObject *Py_UNUSED(args)) {
    PyObject *names = PyList_New(0);
    for (const target *t = targets; names && t->name; t++) {
        PyObject *name = PyUnicode_FromString(t->name);
        if (!name || (t->is_supported() && PyList_Append(names, name) < 0))
            Py_CLEAR(names);
        Py_XDECREF(name);
    }
    return names;
}

static PyObject *get_target(PyObject *Py_UNUSED(module), PyObject *Py_UNUSED(args)) {
    return PyUnicode_FromString(active_target->name);
}

static PyObject *set_target(PyObject *Py_UNUSED(module), PyObject *name) {
    for (const target *t = targets; t->name && PyUnicode_Check(name); t++)
        if (PyUnicode_CompareWithASCIIString(name, t->name) == 0 && t->is_supported())
            return active_target = t, Py_NewRef(Py_None);
    return PyErr_Format(PyExc_ValueError, "this processor has no target %R", name);
}

static PyObject *get_num_threads(PyObject *Py_UNUSED(module), PyObject *Py_UNUSED(args)) {
    return PyLong_FromLong(npy_logspace_get_num_threads());
}

static PyObject *call_with_int(void (*function)(int), PyObject *args) {
    int value;
    return PyArg_ParseTuple(args, "i", &value) ? function(value), Py_NewRef(Py_None) : NULL;
}

static PyObject *set_num_threads(PyObject *Py_UNUSED(module), PyObject *args) {
    return call_with_int(npy_logspace_set_num_threads, args);
}

static PyObject *add_worker_cpu(PyObject *Py_UNUSED(module), PyObject *args) {
    return call_with_int(add_thread_affinity, args);
}

static PyMethodDef methods[] = {
    {"run", (PyCFunction)(void (*)(void))run_kernel, METH_VARARGS | METH_KEYWORDS, NULL},
    {"run_hmm", run_hmm, METH_VARARGS, NULL},
    {"describe_kernel", describe_kernel, METH_VARARGS, NULL},
    {"find_group_starts", find_group_starts, METH_VARARGS, NULL},
    {"sort_into_groups", sort_into_groups, METH_VARARGS, NULL},
    {"number_labels", number_labels, METH_VARARGS, NULL},
    {"scatter_terms", scatter_terms, METH_VARARGS, NULL},
    {"get_last_strategies", get_last_strategies, METH_NOARGS, NULL},
    {"make_fast_path", make_fast_path, METH_VARARGS, NULL},
    {"make_ufunc", make_ufunc, METH_VARARGS, NULL},
    {"add_ufunc_loop", add_ufunc_loop, METH_VARARGS, NULL},
    {"is_builtin_operand", test_builtin_operand, METH_O, NULL},
    {"call_numpy_ufunc", (PyCFunction)(void (*)(void))call_numpy_ufunc,
     METH_FASTCALL | METH_KEYWORDS, NULL},
    {"enable_signal_checks", enable_signal_checks, METH_VARARGS, NULL},
    {"get_c_function_address", get_c_function_address, METH_O, NULL},
    {"list_targets", list_targets, METH_NOARGS, NULL},
    {"get_target", get_target, METH_NOARGS, NULL},
    {"set_target", set_target, METH_O, NULL},
    {"get_num_threads", get_num_threads, METH_NOARGS, NULL},
    {"set_num_threads", set_num_threads, METH_VARARGS, NULL},
    {"add_worker_cpu", add_worker_cpu, METH_VARARGS, NULL},
    {0},
};

static struct PyModuleDef definition = {PyModuleDef_HEAD_INIT, .m_name = "_npy_logspace",
                                        .m_size = -1, .m_methods = methods};

PyMODINIT_FUNC PyInit__npy_logspace(void) {
    if (PyArray_ImportNumPyAPI() < 0 || PyUFunc_ImportUFuncAPI() < 0)
        return NULL;
    init_pool();
    while (!active_target->is_supported())
        active_target++;
    PyObject *module = PyModule_Create(&definition);
    if (module && (PyModule_AddIntMacro(module, MAX_THREADS) < 0 ||
                   PyModule_AddStringMacro(module, VERSION) < 0))
        Py_CLEAR(module);
#ifdef Py_GIL_DISABLED
    if (module)
        PyUnstable_Module_SetGIL(module, Py_MOD_GIL_NOT_USED);
#endif
    return module;
}
