/* Where the rest of opsum is. Paths follow the running program, so the tree may be moved.
 * Safe on any thread. */
#ifndef OPSUM_VIEWER_UTIL_INSTALL_H
#define OPSUM_VIEWER_UTIL_INSTALL_H

/* The absolute path of a file in the folder of libraries, such as "libopsum.so" or
 * "opsum/build-adapter". NULL after a report. The caller frees it. */
char *install_find_library(const char *name);

#endif
