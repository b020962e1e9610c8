/* From NumPy's dtypes and axes to the runtime's types and dimensions. */
#include "bindings/binding.h"

#include <stdatomic.h>

/* A user-defined type has no fixed number, so it is recognised by name and then remembered. */
static bool is_bfloat16(int type) {
    static atomic_int bfloat16_type = NPY_FLOAT; /* until it is found */
    if (PyTypeNum_ISUSERDEF(type) && bfloat16_type == NPY_FLOAT) {
        PyArray_Descr *dtype = PyArray_DescrFromType(type);
        PyObject *name = PyType_GetName(dtype->typeobj);
        if (name && PyDataType_ELSIZE(dtype) == 2 &&
            PyUnicode_CompareWithASCIIString(name, "bfloat16") == 0)
            bfloat16_type = type;
        Py_XDECREF(name);
        Py_DECREF(dtype);
    }
    return type == bfloat16_type;
}

int get_type_number(PyObject *dtype_like) {
    PyArray_Descr *dtype = NULL;
    if (!PyArray_DescrConverter(dtype_like, &dtype))
        PyErr_Clear();
    int type = dtype ? dtype->type_num : NPY_NOTYPE;
    Py_XDECREF((PyObject *)dtype);
    return type;
}

/* NumPy numbers float, double and long double consecutively, and then their complex types. */
int get_real_type(int type) {
    if (NPY_FLOAT <= type && type <= NPY_CLONGDOUBLE)
        return type < NPY_CFLOAT ? type : type - NPY_CFLOAT + NPY_FLOAT;
    return type == NPY_HALF || is_bfloat16(type) ? NPY_FLOAT : NPY_NOTYPE;
}

static const dispatch_table *get_dispatch_table(int type) {
    int real_type = get_real_type(type);
    return real_type == NPY_NOTYPE ? NULL : active_target->tables[real_type - NPY_FLOAT];
}

bool init_typed_job(job *j, kernel_id id, int type) {
    const dispatch_table *table = get_dispatch_table(type);
    return table && init_job(j, table, id, PyTypeNum_ISCOMPLEX(type));
}

bool set_operand(job *j, int index, void *data, int type) {
    bool is_float64_kernel = j->table->real_size == sizeof(double);
    bool is_int64 = type == NPY_INT64 || type == NPY_LONGLONG;
    storage stored = type == NPY_BOOL                                     ? STORAGE_BOOL
                     : is_int64                                           ? STORAGE_INT64
                     : type == (is_float64_kernel ? NPY_FLOAT : NPY_HALF) ? STORAGE_NARROW
                     : PyTypeNum_ISUSERDEF(type)                          ? STORAGE_BFLOAT16
                                                                          : STORAGE_NATIVE;
    bool is_complex = PyTypeNum_ISCOMPLEX(type);
    j->operands[index] = (operand){data, stored, 1 + is_complex, (ptrdiff_t)j->table->real_size};
    if (index == WHERE)
        return type == NPY_BOOL;
    bool is_promoted = is_float64_kernel && (type == NPY_FLOAT || is_int64);
    return (is_promoted || get_dispatch_table(type) == j->table) && is_complex == j->is_complex;
}

uint64_t get_axis_bit(PyObject *axis, int ndim) {
    int overflow = 1;
    long index = PyLong_CheckExact(axis) ? PyLong_AsLongAndOverflow(axis, &overflow) : 0;
    return overflow || index < -ndim || index >= ndim ? 0 : UINT64_C(1) << (index + ndim) % ndim;
}

uint64_t get_axis_bits(PyObject *axis, int ndim, bool can_be_several) {
    if (axis == Py_None)
        return UINT64_MAX >> (64 - ndim);
    if (!can_be_several || !PyTuple_CheckExact(axis))
        return get_axis_bit(axis, ndim);
    uint64_t bits = 0;
    for (Py_ssize_t i = 0; i < Py_SIZE(axis); i++)
        bits |= get_axis_bit(PyTuple_GetItem(axis, i), ndim);
    return __builtin_popcountll(bits) == Py_SIZE(axis) ? bits : 0;
}
