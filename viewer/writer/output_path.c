#include "viewer/writer/output_path.h"

#include "core/error.h"
#include "core/memory.h"
#include "viewer/util/files.h"

#include <errno.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/stat.h>
#include <sys/utsname.h>

static bool expand_variable(const char *pattern, const char **at, FILE *out) {
    const char *end = strchr(*at, '}');
    if ((*at)[1] != '{' || !end) {
        return FAIL("%s: %%q needs a name in braces, as in %%q{RANK}", pattern);
    }
    char *name = format_text("%.*s", (int)(end - *at - 2), *at + 2);
    const char *value = getenv(name);
    if (value) {
        fputs(value, out);
    } else {
        print_error("%s: the variable %s is not set; set it, or take it out of the path", pattern,
                    name);
    }
    free(name);
    *at = end;
    return value != NULL;
}

static bool expand(const char *pattern, pid_t pid, FILE *out) {
    struct utsname system;
    uname(&system);
    for (const char *at = pattern; *at; at++) {
        if (*at != '%' || *++at == '%') {
            fputc(*at, out);
        } else if (*at == 'h') {
            fputs(system.nodename, out);
        } else if (*at == 'p') {
            fprintf(out, "%d", pid);
        } else if (*at != 'q') {
            return FAIL("%s: a %% must be followed by h, p, q{NAME} or another %%", pattern);
        } else if (!expand_variable(pattern, &at, out)) {
            return false;
        }
    }
    return true;
}

static char *absolute(char *path) {
    struct stat file;
    const char *slash = strrchr(path, '/');
    const char *name = slash ? slash + 1 : path;
    if (!*name || (stat(path, &file) == 0 && !S_ISREG(file.st_mode))) {
        print_error("'%s' is a folder or a device; name a file, as in run.db", path);
        return NULL;
    }
    char *folder = format_text("%.*s.", (int)(name - path), path);
    if (!files_make_folder(folder)) {
        free(folder);
        return NULL;
    }
    char *real = realpath(folder, NULL);
    char *result = real ? format_text("%s/%s", real[1] ? real : "", name) : NULL;
    if (!real) {
        print_error("cannot use the folder of %s: %s; choose another path", path, strerror(errno));
    }
    free(real);
    free(folder);
    return result;
}

char *output_path(const char *pattern, pid_t pid) {
    char *expanded = NULL;
    size_t size = 0;
    FILE *out = open_memstream(&expanded, &size);
    bool valid = out && expand(pattern, pid, out);
    char *path = out && fclose(out) == 0 && valid ? absolute(expanded) : NULL;
    free(expanded);
    return path;
}

char *output_path_numbered(const char *path, int number) {
    const char *name = strrchr(path, '/') + 1;
    const char *dot = strrchr(name, '.');
    if (!dot || dot == name) {
        dot = name + strlen(name);
    }
    return format_text("%.*s.%d%s", (int)(dot - path), path, number, dot);
}
