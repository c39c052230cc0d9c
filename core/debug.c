#include "core/debug.h"

#include <string.h>
#include <unistd.h>

/* Not through getenv, which a shell replaces with its own. */
static bool read_variable(void) {
    static const char name[] = "OPSUM_DEBUG=";
    for (char **entry = environ; entry && *entry; entry++) {
        if (strncmp(*entry, name, strlen(name)) == 0) {
            const char *value = *entry + strlen(name);
            return *value && strcmp(value, "0") != 0;
        }
    }
    return false;
}

bool debug_is_on(void) {
    static _Atomic enum { UNREAD, OFF, ON } state;
    if (state == UNREAD) {
        state = read_variable() ? ON : OFF;
    }
    return state == ON;
}
