/* The frameworks in this interpreter: which files and which objects are theirs. Any thread, and
 * without the GIL. */
#ifndef OPSUM_SHIM_PYTHON_FRAMEWORKS_H
#define OPSUM_SHIM_PYTHON_FRAMEWORKS_H

#include "shim/python/stack.h"

#include "shim/python/frames.h"

#include <limits.h>

/* With the GIL. Returns whether it is the first. */
bool frameworks_add(const struct python_framework *facts);
int frameworks_count(void);
/* The framework whose module `object` is, or NULL. Allows NULL. */
const struct python_framework *frameworks_of_module(PyObject *object);
/* The same, for an optimizer. With the GIL. */
const struct python_framework *frameworks_of_optimizer(PyObject *object);
/* Whether it has a class of that name among its bases. Allows NULL. */
bool frameworks_is_instance(PyObject *object, const char *class_name);
bool frameworks_is_tensor(const struct python_framework *framework, PyObject *object);

/* The frame's file in UTF-8, which may be put into `encoded`. */
const char *frameworks_file_of(frame_t *frame, char encoded[PATH_MAX]);
/* False for a file of a framework, of Python itself, or of opsum. */
bool frameworks_is_the_jobs_own(const char *file);

#endif
