/* The one way to tell the user something: a single line on standard error, after "opsum: ", with
 * control characters made harmless. Safe on any thread; keeps errno.
 *
 * A function that fails reports the cause and the remedy here, and returns false or NULL. Its
 * callers pass the failure on without another word. */
#ifndef OPSUM_CORE_ERROR_H
#define OPSUM_CORE_ERROR_H

#include <stdbool.h>

void print_error(const char *format, ...) __attribute__((format(printf, 1, 2)));

#define FAIL(...) (print_error(__VA_ARGS__), false)

#endif
