#include "core/hints.h"
#include "shim/python/calls.h"
#include "shim/python/code_facts.h"
#include "shim/python/frameworks.h"
#include "shim/python/gil.h"
#include "shim/python/modules.h"
#include "shim/python/parameters.h"

enum { MAX_NESTED_MODULES = 64 };

static void add_framework(const struct python_framework *facts) {
    if (frameworks_add(facts)) {
        modules_start();
        parameters_start(facts->recorder);
    }
}

/* The modules that are being called, innermost first. */
struct nest {
    PyObject *modules[MAX_NESTED_MODULES];
    int count;
};

/* False if `self` is no module. */
static bool add_to_nest(struct nest *nest, PyObject *self) {
    if (nest->count && nest->modules[nest->count - 1] == self) {
        return true;
    }
    if (!frameworks_of_module(self)) {
        return false;
    }
    if (nest->count < MAX_NESTED_MODULES) {
        nest->count++;
    }
    nest->modules[nest->count - 1] = self;
    return true;
}

/* The model may be running a method of any name, as `generate` and `training_step` are. */
static PyObject *outermost_module(void) {
    PyObject *root = NULL;
    for (frame_t *frame = innermost_frame(); frame; frame = outer_frame(frame)) {
        PyObject *self = frame_self(frame);
        if (frameworks_of_module(self)) {
            root = self;
        }
    }
    return root;
}

static int count_unknown(const struct nest *nest) {
    int count = 0;
    for (int i = 0; i < nest->count; i++) {
        if (modules_find(nest->modules[i], NULL) == MODULE_UNKNOWN) {
            count++;
        }
    }
    return count;
}

/* A known model may have grown. But where a walk through it was in vain, the job makes a module of
 * that class for each call, and would pay for the whole model each time. */
static void name_again(PyObject *model, const struct nest *nest, uint64_t stack) {
    static uint64_t in_vain[1024];
    uint64_t key = mix(stack, (uintptr_t)Py_TYPE(nest->modules[0]));
    uint64_t *slot = &in_vain[key % (sizeof in_vain / sizeof *in_vain)];
    if (*slot != key) {
        int unknown = count_unknown(nest);
        modules_name_tree(model, frameworks_of_module(model)->children);
        parameters_add_model(model);
        if (count_unknown(nest) == unknown) {
            *slot = key;
        }
    }
}

RARE static void learn_names(const struct nest *nest, uint64_t stack) {
    struct gil gil;
    if (!gil_take(&gil)) {
        return;
    }
    PyObject *outermost_called = nest->modules[nest->count - 1];
    PyObject *roots[] = {outermost_module(), outermost_called};
    for (int i = 0; i < 2; i++) {
        /* A part of a model that is called alone keeps the names that the whole gave it. */
        char path[MODULE_PATH_BYTES] = "";
        if (modules_find(roots[i], path) == MODULE_UNKNOWN) {
            modules_name_tree(roots[i], frameworks_of_module(roots[i])->children);
            parameters_add_model(roots[i]);
        } else if (i == 0 && !path[0]) {
            name_again(roots[i], nest, stack);
        }
    }
    for (int i = 0; i < nest->count; i++) {
        if (modules_find(nest->modules[i], NULL) == MODULE_UNKNOWN) {
            modules_mark_stray(nest->modules[i]);
        }
    }
    gil_give_back(&gil);
}

static const char *module_path(const struct nest *nest, uint64_t stack) {
    static _Thread_local char path[MODULE_PATH_BYTES];
    enum membership innermost = modules_find(nest->modules[0], path);
    if (innermost == MODULE_UNKNOWN ||
        modules_find(nest->modules[nest->count - 1], NULL) == MODULE_UNKNOWN) {
        learn_names(nest, stack);
    } else if (innermost == MODULE_NAMED) {
        return path;
    }
    for (int i = 0; i < nest->count; i++) {
        if (modules_find(nest->modules[i], path) == MODULE_NAMED) {
            return path;
        }
    }
    return NULL;
}

static bool has_frames(void) { return running_frame() != NULL; }

static bool holds_gil(void) { return has_frames() && PyGILState_Check(); }

static int known_line(frame_t *frame) {
    int line = frame_line(frame);
    return line > 0 ? line : 0;
}

/* Looks at one frame, from the innermost outwards. Returns whether the search goes on. */
static bool find_lines(frame_t *frame, unsigned facts, struct source_location *place) {
    static _Thread_local char encoded[2][PATH_MAX];
    bool is_installed = facts & CODE_IS_INSTALLED;
    if (!(facts & CODE_IS_THE_JOBS) || (place->file && is_installed)) {
        return true;
    }
    const char *file = frameworks_file_of(frame, encoded[place->file ? 1 : 0]);
    if (!place->file) {
        place->file = file;
        place->line = known_line(frame);
        return is_installed;
    }
    if (file[0] == '<') {
        return true;
    }
    place->user_file = file;
    place->user_line = known_line(frame);
    return false;
}

HOT static void locate(struct source_location *place) {
    struct nest nest;
    nest.count = 0;
    bool wants_lines = true;
    for (frame_t *frame = running_frame(); frame; frame = outer_frame(frame)) {
        unsigned facts = code_facts(frame);
        if (facts & CODE_TUNES_KERNELS) {
            *place = (struct source_location){.is_tuning = true};
            return;
        }
        if (wants_lines) {
            wants_lines = find_lines(frame, facts, place);
        }
        if (!place->file && facts & CODE_PICKLES_FOR_COLLECTIVE) {
            place->is_pickling = true;
        }
        uint64_t position =
            (uint64_t)frame_code(frame)->co_firstlineno << 32 | frame_position(frame);
        place->stack = mix(place->stack, position);
        if (facts & CODE_MAY_RUN_MODULE && add_to_nest(&nest, frame_self(frame))) {
            place->call = (uintptr_t)frame_self(frame);
        } else if (place->call) {
            place->call = mix(place->call, position);
        }
    }
    place->module = nest.count ? module_path(&nest, place->stack) : NULL;
}

static enum callee_kind kind_of_callee(PyObject *module) {
    char path[MODULE_PATH_BYTES] = "";
    if (parameters_is_function(module)) {
        return CALLEE_FUNCTION;
    }
    modules_find(module, path);
    return path[0] ? CALLEE_PART : CALLEE_MODEL;
}

/* Two calls from one line may have their frames at one address, so the frame is marked. */
static struct callee new_call(void) {
    struct callee callee = {CALLEE_NONE, NULL};
    struct nest nest;
    nest.count = 0;
    frame_t *outermost = NULL;
    for (frame_t *frame = running_frame(); frame; frame = outer_frame(frame)) {
        if (code_facts(frame) & CODE_MAY_RUN_MODULE && add_to_nest(&nest, frame_self(frame))) {
            outermost = frame;
        }
    }
    struct gil gil;
    if (!outermost || frame_is_marked(outermost) || !gil_take(&gil)) {
        return callee;
    }
    if (frame_mark(outermost)) {
        module_path(&nest, 0);
        callee.module = frame_self(outermost);
        callee.kind = kind_of_callee(frame_self(outermost));
    }
    gil_give_back(&gil);
    return callee;
}

static const void *running_object(const char *class_name, const char *const *methods) {
    const void *outermost = NULL;
    for (frame_t *frame = running_frame(); frame; frame = outer_frame(frame)) {
        for (const char *const *method = methods; *method; method++) {
            if (frame_is_named(frame, *method) &&
                frameworks_is_instance(frame_self(frame), class_name)) {
                outermost = frame_self(frame);
            }
        }
    }
    return outermost;
}

static int line_in(const char *file_end) {
    size_t wanted = strlen(file_end);
    for (frame_t *frame = running_frame(); frame; frame = outer_frame(frame)) {
        char encoded[PATH_MAX];
        const char *file = frameworks_file_of(frame, encoded);
        size_t length = strlen(file);
        if (length >= wanted && strcmp(file + length - wanted, file_end) == 0) {
            return known_line(frame);
        }
    }
    return 0;
}

__attribute__((visibility("default"))) const struct python_frames opsum_python_frames = {
    .interpreter = {locate, new_call, parameters_name_all},
    .object_head_bytes = sizeof(PyObject),
    .add_framework = add_framework,
    .has_frames = has_frames,
    .holds_gil = holds_gil,
    .running_object = running_object,
    .read_integers = calls_read_integers,
    .read_item = calls_read_item,
    .line_in = line_in,
    .ask_integer = calls_ask_integer,
    .run_script = calls_run_script};
