/* Connects a job to the interpreter: the GIL, signals, errors and warnings. */
#include "bindings/binding.h"

#include "runtime/interrupt.h"
#include "runtime/strategy.h"
#include "runtime/system.h"

static unsigned long main_thread_id;
static _Thread_local unsigned last_status;

/* Python runs signal handlers on the main thread only, so no other takes the GIL for them. */
static bool check_signals(void) {
    if (PyThread_get_thread_ident() != main_thread_id)
        return false;
    PyGILState_STATE gil = PyGILState_Ensure();
    bool has_error = PyErr_CheckSignals() < 0;
    PyGILState_Release(gil);
    return has_error;
}

static void adopt_current_thread(void) { main_thread_id = PyThread_get_thread_ident(); }

PyObject *enable_signal_checks(PyObject *Py_UNUSED(module), PyObject *args) {
    call_in_forked_child(adopt_current_thread);
    set_interrupt_check(check_signals);
    return PyArg_ParseTuple(args, "k", &main_thread_id) ? Py_NewRef(Py_None) : NULL;
}

PyThreadState *release_gil(ptrdiff_t term_count) {
    return term_count < MIN_TERMS_WITHOUT_GIL ? NULL : PyEval_SaveThread();
}

void acquire_gil(PyThreadState *thread) {
    if (thread)
        PyEval_RestoreThread(thread);
}

unsigned run_job_without_gil(job *j) {
    PyThreadState *thread = release_gil(count_rows(j) * count_steps(j));
    unsigned status = run_job(j);
    acquire_gil(thread);
    return status;
}

/* The handler of a signal has set its own error. The flag is tested, not the status: the workers
 * may have finished the job while this thread was running the handler. */
int check_aborted(unsigned status) {
    last_status = status;
    if (test_and_clear_interrupt())
        return -1;
    if (!(status & STATUS_NO_MEMORY))
        return 0;
    PyGILState_STATE gil = PyGILState_Ensure();
    PyErr_NoMemory();
    PyGILState_Release(gil);
    return -1;
}

int report_status(const char *function_name, unsigned status) {
    if (check_aborted(status) < 0)
        return -1;
    int errors = (status & STATUS_INVALID ? NPY_FPE_INVALID : 0) |
                 (status & STATUS_OVERFLOW ? NPY_FPE_OVERFLOW : 0);
    return errors ? PyUFunc_GiveFloatingpointErrors(function_name, errors) : 0;
}

PyObject *get_last_strategies(PyObject *Py_UNUSED(module), PyObject *Py_UNUSED(args)) {
#define FORMAT_ITEM(name) "sN"
#define STRATEGY_ITEM(name) , #name, PyBool_FromLong(last_status &STRATEGY(name))
    return Py_BuildValue("{sN" FOR_EACH_STRATEGY(FORMAT_ITEM) "}", "GENERAL_FORMULA",
                         PyBool_FromLong(last_status & STATUS_GENERAL_FORMULA)
                             FOR_EACH_STRATEGY(STRATEGY_ITEM));
}
