/* One view of the interpreter's frames, whose layout changes with each version of Python. */
#ifndef OPSUM_SHIM_PYTHON_STACK_H
#define OPSUM_SHIM_PYTHON_STACK_H

#define Py_BUILD_CORE_MODULE 1
#include <Python.h>

#include <stdatomic.h>
#include <stdbool.h>

#if PY_VERSION_HEX >= 0x030E0000
#include <internal/pycore_frame.h>
#include <internal/pycore_interpframe.h>
#elif PY_VERSION_HEX >= 0x030B0000
#include <internal/pycore_frame.h>
#else
#include <frameobject.h>
#endif

#if PY_VERSION_HEX >= 0x030B0000

typedef _PyInterpreterFrame frame_t;

static inline frame_t *first_complete(frame_t *frame) {
    while (frame && _PyFrame_IsIncomplete(frame)) {
        frame = frame->previous;
    }
    return frame;
}

static inline frame_t *innermost_frame(void) {
    PyThreadState *thread = PyGILState_GetThisThreadState();
#if PY_VERSION_HEX >= 0x030D0000
    return thread ? first_complete(thread->current_frame) : NULL;
#else
    return thread && thread->cframe ? first_complete(thread->cframe->current_frame) : NULL;
#endif
}

static inline frame_t *outer_frame(frame_t *frame) { return first_complete(frame->previous); }

static inline PyCodeObject *frame_code(frame_t *frame) {
#if PY_VERSION_HEX >= 0x030D0000
    return _PyFrame_GetCode(frame);
#else
    return frame->f_code;
#endif
}

/* Decoding a line table takes a microsecond, and comparing one far less. The copy makes the cache
 * safe from a new code object at an old address. */
static inline int frame_line(frame_t *frame) {
    static _Thread_local struct {
        int offset, first_line, line;
        size_t size;
        char table[2048];
    } recent[8];
    PyCodeObject *code = frame_code(frame);
    const char *table = PyBytes_AS_STRING(code->co_linetable);
    size_t size = (size_t)PyBytes_GET_SIZE(code->co_linetable);
    int offset = _PyInterpreterFrame_LASTI(frame) * (int)sizeof(_Py_CODEUNIT);
    __typeof__(&recent[0]) known = &recent[(size_t)offset / 2 % 8];
    if (size == 0 || size > sizeof known->table) {
        return PyCode_Addr2Line(code, offset);
    }
    if (known->offset != offset || known->first_line != code->co_firstlineno ||
        known->size != size || memcmp(known->table, table, size) != 0) {
        known->offset = offset;
        known->first_line = code->co_firstlineno;
        known->line = PyCode_Addr2Line(code, offset);
        known->size = size;
        memcpy(known->table, table, size);
    }
    return known->line;
}

/* Stands for the expression that is running. The instruction's offset would not do: it moves as
 * the interpreter specialises a call. A stale entry in the cache only blurs a stack's key. */
static inline uint32_t frame_position(frame_t *frame) {
    static _Atomic uint64_t recent[1 << 13]; /* a check of the key, and the position */
    PyCodeObject *code = frame_code(frame);
    int offset = _PyInterpreterFrame_LASTI(frame) * (int)sizeof(_Py_CODEUNIT);
    uint64_t place = (uint64_t)code->co_firstlineno << 20 | (uint64_t)offset;
    uint64_t key = ((uintptr_t)code ^ place << 28) * 0x9E3779B97F4A7C15U;
    _Atomic uint64_t *slot = &recent[key >> 51];
    uint32_t check = (uint32_t)(key >> 19) | 1;
    uint64_t known = atomic_load_explicit(slot, memory_order_relaxed);
    if (known >> 32 == check) {
        return (uint32_t)known;
    }
    int line = 0, column = 0, end_line = 0, end_column = 0;
    PyCode_Addr2Location(code, offset, &line, &column, &end_line, &end_column);
    uint32_t position = (uint32_t)line << 16 ^ (uint32_t)column << 8 ^ (uint32_t)end_column;
    atomic_store_explicit(slot, (uint64_t)check << 32 | position, memory_order_relaxed);
    return position;
}

/* Borrowed, or NULL. `index` is below the code's co_nlocals. */
static inline PyObject *frame_local(frame_t *frame, int index) {
#if PY_VERSION_HEX >= 0x030E0000
    _PyStackRef local = frame->localsplus[index];
    return PyStackRef_IsNull(local) ? NULL : PyStackRef_AsPyObjectBorrow(local);
#else
    return frame->localsplus[index];
#endif
}

/* NULL until something has asked for it. */
static inline PyFrameObject *frame_object(frame_t *frame) { return frame->frame_obj; }

#else

typedef PyFrameObject frame_t;

static inline frame_t *innermost_frame(void) {
    PyThreadState *thread = PyGILState_GetThisThreadState();
    return thread ? thread->frame : NULL;
}

static inline frame_t *outer_frame(frame_t *frame) { return frame->f_back; }

static inline PyCodeObject *frame_code(frame_t *frame) { return frame->f_code; }

static inline int frame_line(frame_t *frame) { return PyFrame_GetLineNumber(frame); }

static inline uint32_t frame_position(frame_t *frame) { return (uint32_t)frame->f_lasti; }

static inline PyObject *frame_local(frame_t *frame, int index) {
    return frame->f_localsplus[index];
}

static inline PyFrameObject *frame_object(frame_t *frame) { return frame; }

#endif

static inline frame_t *running_frame(void) { return Py_IsInitialized() ? innermost_frame() : NULL; }

/* As frame_local, but through a cell. */
static inline PyObject *frame_variable(frame_t *frame, int index) {
    PyObject *value = frame_local(frame, index);
    return value && PyCell_Check(value) ? PyCell_GET(value) : value;
}

/* The function's first argument, borrowed, or NULL. */
static inline PyObject *frame_self(frame_t *frame) {
    return frame_code(frame)->co_argcount > 0 ? frame_variable(frame, 0) : NULL;
}

/* f_trace_lines is 1 in a new frame, and Python asks only whether it is 0. A mark there costs no
 * reference, which would keep the frame's tensors alive. */
enum { FRAME_MARK = 2 };

static inline bool frame_is_marked(frame_t *frame) {
    const PyFrameObject *object = frame_object(frame);
    return object && object->f_trace_lines == FRAME_MARK;
}

/* With the GIL, for a frame of this thread. False if it cannot be marked. */
static inline bool frame_mark(frame_t *frame) {
#if PY_VERSION_HEX >= 0x030B0000
    PyFrameObject *walked = PyThreadState_GetFrame(PyThreadState_Get());
    while (walked && !frame_object(frame)) {
        PyFrameObject *outer = PyFrame_GetBack(walked);
        Py_DECREF(walked);
        walked = outer;
    }
    Py_XDECREF(walked);
#endif
    PyFrameObject *object = frame_object(frame);
    if (!object || !object->f_trace_lines) {
        return false;
    }
    object->f_trace_lines = FRAME_MARK;
    return true;
}

static inline bool frame_is_named(frame_t *frame, const char *name) {
    PyObject *own = frame_code(frame)->co_name;
    size_t length = strlen(name);
    return (size_t)PyUnicode_GET_LENGTH(own) == length && PyUnicode_IS_ASCII(own) &&
           memcmp(PyUnicode_DATA(own), name, length) == 0;
}

static inline uint64_t mix(uint64_t key, uint64_t more) {
    key = (key ^ more) * 0x9E3779B97F4A7C15U;
    return key ^ key >> 32;
}

static inline bool python_is_ending(void) {
#if PY_VERSION_HEX >= 0x030D0000
    return Py_IsFinalizing();
#else
    return _Py_IsFinalizing();
#endif
}

#endif
