/* What the files that use the Python and NumPy APIs share. */
#pragma once

#include <Python.h>

#include <stdio.h> /* the limited API omits it, and NumPy needs it */
#include <stdlib.h>
#include <string.h>

#define PY_ARRAY_UNIQUE_SYMBOL npy_logspace_array_api
#define PY_UFUNC_UNIQUE_SYMBOL npy_logspace_ufunc_api
#ifndef IMPORTS_NUMPY
#define NO_IMPORT_ARRAY
#define NO_IMPORT_UFUNC
#endif
#include <numpy/arrayobject.h>
#include <numpy/ufuncobject.h>

#include "runtime/job.h"
#include "runtime/segments.h"
#include "runtime/targets.h"

/* ---- operands.c: from NumPy's dtypes and axes to the runtime's ---- */

extern const target *active_target;

/* The real type that kernels compute `type` in. The first call for bfloat16 needs the GIL. */
int get_real_type(int type);

/* Starts a job whose outputs have `type`. Returns false if the kernel does not support it. */
bool init_typed_job(job *, kernel_id, int type);

/* Returns false if the job's kernel cannot access an operand of `type`. */
bool set_operand(job *, int index, void *data, int type);

/* The type number of a dtype-like object, or NPY_NOTYPE. */
int get_type_number(PyObject *dtype);

/* A bit for each dimension that `axis` names, or 0 if it is invalid. The first takes only an int.
 */
uint64_t get_axis_bit(PyObject *axis, int ndim);
uint64_t get_axis_bits(PyObject *axis, int ndim, bool can_be_several);

/* ---- status.c: the GIL, signals and floating-point exceptions ---- */

/* Releases the GIL, if there are enough terms for another thread to gain from that. */
PyThreadState *release_gil(ptrdiff_t term_count);
void acquire_gil(PyThreadState *);
unsigned run_job_without_gil(job *);

/* Sets the error of an aborted job, with or without the GIL. Returns -1 if there is one, or 0. */
int check_aborted(unsigned status);

/* Also warns or raises as np.errstate says. It needs the GIL. */
int report_status(const char *function_name, unsigned status);

/* ---- call.c: a kernel on whole arrays ---- */

typedef struct {
    const char *name; /* of the function, for messages */
    int type;
    uint64_t axes; /* a bit for each reduced dimension */
    bool keepdims, can_row_inputs_omit_axes;
    unsigned inputs, outputs, row_operands, unbroadcast_inputs; /* sets of operands */
    PyArrayObject *arrays[MAX_OPERANDS]; /* an output that is null is allocated */
    const char *rejection;               /* why the operand at rejected_index failed the checks */
    int rejected_index;
    segment_list segments; /* if it has starts, each segment of the reduced axis is a row */
    ptrdiff_t order_count;
    job *job;
} call;

/* Returns a tuple of the outputs. If it rejects an operand, it returns null and sets no error. */
PyObject *run_call(call *);

/* The fields of the aggregates in the operand at `index`. */
int count_fields(const call *, int index);

/* ---- loops.c and indexed_loop.c: the inner loops that NumPy calls ---- */

typedef struct {
    kernel_id kernel;
    int type, operand_count;
    ptrdiff_t item_size;
    char *const *data;
    const npy_intp *sizes, *strides;
} loop_call;

/* Each returns the status of its jobs. */
typedef unsigned inner_loop(const loop_call *);
inner_loop run_elementwise_loop, run_indexed_loop, run_core_loop;

/* A constant size compiles to a move, where a variable one is a library call. */
static inline void copy_item(char *to, const char *from, ptrdiff_t size) {
    size == 8   ? memmove(to, from, 8)
    : size == 4 ? memmove(to, from, 4)
                : memmove(to, from, (size_t)size);
}

/* ---- fast_path.c and intercept.c: calls in the vectorcall convention ---- */

/* `owner` is a fast path's `__self__`. It returns null and sets no error if it declines the call.
 */
PyObject *try_fast_path(PyObject *owner, PyObject *const *args, Py_ssize_t count, PyObject *names);

/* Returns function(args, kwargs). */
PyObject *forward_call(PyObject *function, PyObject *const *args, Py_ssize_t count,
                       PyObject *names);

/* ---- The module's functions, which _npy_logspace.pyi documents ---- */

typedef PyObject *module_function(PyObject *module, PyObject *args);
module_function run_hmm, describe_kernel, get_last_strategies, make_fast_path, make_ufunc,
    add_ufunc_loop, test_builtin_operand, enable_signal_checks, find_group_starts, sort_into_groups,
    number_labels, scatter_terms, get_c_function_address;
PyObject *run_kernel(PyObject *module, PyObject *args, PyObject *keywords);
PyObject *call_numpy_ufunc(PyObject *, PyObject *const *args, Py_ssize_t count, PyObject *names);

/* Installs the fast path and the hook in the ufunc's `obj` in front of NumPy's implementation. */
void intercept_calls(PyUFuncObject *);

/* A converter for "O&", from a kernel's name to its kernel_id. */
int parse_kernel_id(PyObject *name, void *id);

/* The same from a vector of intp to the values and count of a label_array. */
int parse_indices(PyObject *array, void *labels);
