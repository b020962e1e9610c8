/* The module's functions that take a kernel by name: `run` and `describe_kernel`. */
#include "bindings/binding.h"
#include "runtime/labels.h"

#define KERNEL_NAME(name) #name,
static const char *const KERNEL_NAMES[] = {FOR_EACH_KERNEL(KERNEL_NAME, KERNEL_NAME) NULL};

/* In the order of job_stage. */
static const char *const STAGE_NAMES[] = {
    "whole", "upsweep", "suffix_upsweep", "combine", "combine_suffixes", "downsweep", NULL};

static int parse_name(PyObject *object, const char *const *names, unsigned *index) {
    const char *name = PyUnicode_AsUTF8AndSize(object, NULL);
    for (*index = 0; name && names[*index]; ++*index)
        if (strcmp(names[*index], name) == 0)
            return true;
    return PyErr_Format(PyExc_ValueError, "%R is not a kernel or a stage", object), false;
}

int parse_kernel_id(PyObject *name, void *id) { return parse_name(name, KERNEL_NAMES, id); }
static int parse_stage(PyObject *name, void *id) { return parse_name(name, STAGE_NAMES, id); }

/* Selects the operands that the job's stage reads and writes, of the first operand_count. There are
 * no outputs if the kernel lacks that stage. */
static void select_operands(call *c, Py_ssize_t operand_count) {
    const kernel *k = c->job->kernel;
    job_stage stage = c->job->stage;
    unsigned step_inputs = k->reduce.reads | k->compute_outputs.reads;
    if (stage == STAGE_WHOLE || stage == STAGE_DOWNSWEEP) {
        bool has_total = stage == STAGE_DOWNSWEEP && k->kind == REDUCTION;
        c->inputs = has_total ? k->compute_outputs.reads | OPERAND(PREFIX) : step_inputs;
        c->inputs |= k->finalize.reads;
        c->outputs =
            k->compute_outputs.writes | (k->finalize.writes & (OPERAND(operand_count) - 1));
    } else {
        bool is_combination = stage == STAGE_COMBINE || stage == STAGE_COMBINE_SUFFIXES;
        int output = stage == STAGE_SUFFIX_UPSWEEP ? SUFFIX : PREFIX;
        c->inputs = is_combination ? OPERAND(AGGREGATES) : step_inputs;
        c->outputs = count_fields(c, output) ? OPERAND(output) : 0;
        c->arrays[AGGREGATES] = c->arrays[0];
    }
    for (int i = WHERE; i < MAX_OPERANDS; i++)
        c->inputs |= i != AGGREGATES && c->arrays[i] ? OPERAND(i) & ~c->outputs : 0;
}

/* Takes an array, or None as null. */
static int parse_array(PyObject *object, void *array) {
    *(PyObject **)array = object == Py_None ? NULL : object;
    return object == Py_None || PyArray_Check(object) ||
           PyErr_Format(PyExc_TypeError, "%R is not an array", object);
}

/* Takes (starts, order or None, min_length). */
static int parse_segments(PyObject *tuple, void *result) {
    call *c = result;
    label_array starts, order = {0};
    PyObject *order_object;
    unsigned char min_length;
    if (!PyArg_Parse(tuple, "(O&Ob)", parse_indices, &starts, &order_object, &min_length) ||
        (order_object != Py_None && !parse_indices(order_object, &order)))
        return false;
    c->segments = (segment_list){starts.values, starts.count, min_length, order.values};
    c->order_count = order.count;
    return true;
}

PyObject *run_kernel(PyObject *Py_UNUSED(module), PyObject *args, PyObject *keywords) {
    static char *names[] = {"",          "",     "",      "axes",   "where",  "keepdims", "reverse",
                            "exclusive", "name", "stage", "prefix", "suffix", "segments", NULL};
    job j;
    call c = {.job = &j};
    kernel_id id;
    job_stage stage = STAGE_WHOLE;
    PyArray_Descr *dtype;
    PyObject *operands, *axes = NULL;
    int keepdims = 0, reverse = 0, exclusive = 0;
    if (!PyArg_ParseTupleAndKeywords(
            args, keywords, "O&O!O!|O!O&pppzO&O&O&O&", names, parse_kernel_id, &id,
            &PyArrayDescr_Type, &dtype, &PyTuple_Type, &operands, &PyTuple_Type, &axes, parse_array,
            &c.arrays[WHERE], &keepdims, &reverse, &exclusive, &c.name, parse_stage, &stage,
            parse_array, &c.arrays[PREFIX], parse_array, &c.arrays[SUFFIX], parse_segments, &c))
        return NULL;
    c.name = c.name ? c.name : KERNEL_NAMES[id], c.type = dtype->type_num,
    c.keepdims = keepdims || c.segments.starts;
    if (!init_typed_job(&j, id, c.type))
        return PyErr_Format(PyExc_TypeError, "%s does not support dtype %S", c.name, dtype);
    if (axes && Py_SIZE(axes) && !(c.axes = get_axis_bits(axes, NPY_MAXDIMS, true)))
        return PyErr_Format(PyExc_ValueError, "%s: `axes` is invalid: %R", c.name, axes);
    j.stage = stage, j.is_reversed = reverse && j.kernel->kind >= SCAN, j.is_exclusive = exclusive;
    Py_ssize_t operand_count = min_size(Py_SIZE(operands), j.kernel->operand_count);
    for (int i = 0; i < operand_count; i++)
        if (!parse_array(PyTuple_GetItem(operands, i), &c.arrays[i]))
            return NULL;
    select_operands(&c, operand_count);
    if (!c.outputs)
        return PyErr_Format(PyExc_TypeError, "%s has no %s outputs", c.name, STAGE_NAMES[stage]);
    PyObject *results = run_call(&c);
    if (c.rejection)
        PyErr_Format(PyExc_ValueError, "%s: operand %d %s", c.name, c.rejected_index, c.rejection);
    return results;
}

PyObject *describe_kernel(PyObject *Py_UNUSED(module), PyObject *args) {
    kernel_id id;
    PyArray_Descr *dtype;
    job j;
    if (!PyArg_ParseTuple(args, "O&O!", parse_kernel_id, &id, &PyArrayDescr_Type, &dtype))
        return NULL;
    if (!init_typed_job(&j, id, dtype->type_num))
        return PyErr_Format(PyExc_TypeError, "the kernel does not support dtype %S", dtype);
    const kernel *k = j.kernel;
    PyObject *operands = PyTuple_New(k->operand_count);
    for (int i = 0; operands && i < k->operand_count; i++) {
        const operand_declaration *o = &k->operands[i];
        PyObject *item = Py_BuildValue("sid", o->name, o->role, o->identity);
        if (!item || PyTuple_SetItem(operands, i, item) < 0)
            Py_CLEAR(operands);
    }
    return Py_BuildValue("iNiiiiii", k->kind, operands, k->aggregate.field_count,
                         k->suffix.field_count, k->gpu_buffer_count,
                         k->apply_lower_bound.run != NULL,
                         k->kind == SCAN_GRADIENT && !k->reduce.run, !j.table->complex_kernels[id]);
}
