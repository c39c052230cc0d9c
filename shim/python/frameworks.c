#include "shim/python/frameworks.h"

enum { MAX_FRAMEWORKS = 4 };

static struct framework {
    const struct python_framework *facts;
    char installed[64]; /* "-packages/torch/" */
    char folder[PATH_MAX];
} frameworks[MAX_FRAMEWORKS];
static _Atomic int framework_count;
static char standard_library[PATH_MAX];

static void folder_of_module(const char *name, char folder[PATH_MAX]) {
    PyObject *module = PyDict_GetItemString(PyImport_GetModuleDict(), name);
    PyObject *file = module && PyModule_Check(module)
                         ? PyDict_GetItemString(PyModule_GetDict(module), "__file__")
                         : NULL;
    const char *path = file && PyUnicode_Check(file) ? PyUnicode_AsUTF8(file) : NULL;
    const char *slash = path ? strrchr(path, '/') : NULL;
    snprintf(folder, PATH_MAX, "%.*s", slash ? (int)(slash + 1 - path) : 0, slash ? path : "");
    PyErr_Clear();
}

bool frameworks_add(const struct python_framework *facts) {
    if (framework_count == MAX_FRAMEWORKS) {
        return false;
    }
    struct framework *framework = &frameworks[framework_count];
    framework->facts = facts;
    snprintf(framework->installed, sizeof framework->installed, "-packages/%s/", facts->package);
    if (Py_IsInitialized() && PyGILState_Check()) {
        folder_of_module(facts->package, framework->folder);
        folder_of_module("functools", standard_library);
    }
    return framework_count++ == 0;
}

int frameworks_count(void) { return framework_count; }

static char *encode_character(char *out, Py_UCS4 code) {
    if (code < 0x80 || (code >= 0xDC80 && code <= 0xDCFF)) { /* a byte that was not UTF-8 */
        *out++ = (char)code;
        return out;
    }
    int following = code < 0x800 ? 1 : code < 0x10000 ? 2 : 3;
    *out++ = (char)(0xFF80 >> following | code >> 6 * following);
    while (following-- > 0) {
        *out++ = (char)(0x80 | (code >> 6 * following & 0x3F));
    }
    return out;
}

/* PyUnicode_AsUTF8 allocates, which needs the GIL. */
const char *frameworks_file_of(frame_t *frame, char encoded[PATH_MAX]) {
    PyObject *name = frame_code(frame)->co_filename;
    if (PyUnicode_IS_ASCII(name)) {
        return PyUnicode_DATA(name);
    }
    char *out = encoded;
    for (Py_ssize_t i = 0; i < PyUnicode_GET_LENGTH(name) && out < encoded + PATH_MAX - 5; i++) {
        out = encode_character(out, PyUnicode_READ_CHAR(name, i));
    }
    *out = '\0';
    return encoded;
}

static bool is_in(const char *file, const char *folder) {
    return folder[0] && strncmp(file, folder, strlen(folder)) == 0;
}

bool frameworks_is_the_jobs_own(const char *file) {
    for (int i = 0; i < framework_count; i++) {
        const struct framework *framework = &frameworks[i];
        if (framework->folder[0] ? is_in(file, framework->folder)
                                 : strstr(file, framework->installed) != NULL) {
            return false;
        }
    }
    return !(is_in(file, standard_library) && !strstr(file, "-packages/")) &&
           !is_in(file, "<frozen ") && !is_in(file, "<eval_with_key>") &&
           !strstr(file, "/opsum/shim/torch/inductor/");
}

const struct python_framework *frameworks_of_module(PyObject *object) {
    PyObject *classes = object ? Py_TYPE(object)->tp_mro : NULL;
    for (Py_ssize_t i = classes ? PyTuple_GET_SIZE(classes) - 2 : -1; i >= 0; i--) {
        const char *name = ((PyTypeObject *)PyTuple_GET_ITEM(classes, i))->tp_name;
        for (int j = 0; j < framework_count; j++) {
            if (strcmp(name, frameworks[j].facts->module_class) == 0) {
                return frameworks[j].facts;
            }
        }
    }
    return NULL;
}

bool frameworks_is_instance(PyObject *object, const char *class_name) {
    PyObject *classes = object ? Py_TYPE(object)->tp_mro : NULL;
    for (Py_ssize_t i = 0; classes && i < PyTuple_GET_SIZE(classes); i++) {
        if (strcmp(((PyTypeObject *)PyTuple_GET_ITEM(classes, i))->tp_name, class_name) == 0) {
            return true;
        }
    }
    return false;
}

bool frameworks_is_tensor(const struct python_framework *framework, PyObject *object) {
    PyObject *classes = object && framework->is_tensor_class ? Py_TYPE(object)->tp_mro : NULL;
    for (Py_ssize_t i = classes ? PyTuple_GET_SIZE(classes) - 2 : -1; i >= 0; i--) {
        const PyTypeObject *type = (PyTypeObject *)PyTuple_GET_ITEM(classes, i);
        if (framework->is_tensor_class(type, type->tp_name)) {
            return true;
        }
    }
    return false;
}

const struct python_framework *frameworks_of_optimizer(PyObject *object) {
    if (!frameworks_is_instance(object, "Optimizer")) {
        return NULL;
    }
    PyObject *classes = Py_TYPE(object)->tp_mro;
    for (Py_ssize_t i = 0; i < PyTuple_GET_SIZE(classes); i++) {
        PyObject *fields = ((PyTypeObject *)PyTuple_GET_ITEM(classes, i))->tp_dict;
        PyObject *home = fields ? PyDict_GetItemString(fields, "__module__") : NULL;
        for (int j = 0; home && PyUnicode_Check(home) && j < framework_count; j++) {
            if (PyUnicode_CompareWithASCIIString(home, frameworks[j].facts->optimizers) == 0) {
                return frameworks[j].facts;
            }
        }
    }
    return NULL;
}
