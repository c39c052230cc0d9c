/* The log that OPSUM_DEBUG turns on: lines on standard error that say why opsum did something.
 * Safe on any thread, and inside someone else's process. */
#ifndef OPSUM_CORE_DEBUG_H
#define OPSUM_CORE_DEBUG_H

#include "core/error.h"

/* Whether OPSUM_DEBUG is set to anything but "" or "0". */
bool debug_is_on(void);

/* `topic` and `format` are literals. The arguments are evaluated only while the log is on. */
#define DEBUG_LOG(topic, format, ...)                                                              \
    do {                                                                                           \
        if (debug_is_on()) {                                                                       \
            print_error("debug: " topic ": " format, __VA_ARGS__);                                 \
        }                                                                                          \
    } while (0)

#endif
