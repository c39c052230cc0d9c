#include "viewer/util/install.h"

#include "core/error.h"
#include "core/memory.h"

#include <stdlib.h>
#include <string.h>

char *install_find_library(const char *name) {
    static const char *const folders[] = {"../lib", BINDIR_TO_LIBDIR};
    char *program = realpath("/proc/self/exe", NULL);
    if (!program) {
        print_error("cannot find this program's own folder; mount /proc");
        return NULL;
    }
    *strrchr(program, '/') = '\0';
    char *found = NULL;
    for (int i = 0; !found && i < COUNT_OF(folders); i++) {
        char *path = format_text("%s/%s/%s", program, folders[i], name);
        found = realpath(path, NULL);
        free(path);
    }
    if (!found) {
        print_error("%s/%s/%s is missing; install opsum again", program, BINDIR_TO_LIBDIR, name);
    }
    free(program);
    return found;
}
