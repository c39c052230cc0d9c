#include "viewer/util/files.h"

#include "core/error.h"
#include "core/memory.h"

#include <errno.h>
#include <stdlib.h>
#include <string.h>
#include <sys/stat.h>
#include <unistd.h>

bool files_is_database(const char *path) {
    static const char magic[] = "SQLite format 3";
    char start[sizeof magic];
    struct stat status;
    FILE *file = stat(path, &status) == 0 && S_ISREG(status.st_mode) ? fopen(path, "re") : NULL;
    if (!file) {
        return false;
    }
    bool matches =
        fread(start, sizeof start, 1, file) == 1 && memcmp(start, magic, sizeof magic) == 0;
    fclose(file);
    return matches;
}

const char *files_temporary_folder(void) {
    const char *folder = getenv("TMPDIR");
    return folder && *folder ? folder : "/tmp";
}

bool files_make_folder(const char *folder) {
    char *path = format_text("%s/", folder);
    bool ok = true;
    for (char *slash = strchr(path + 1, '/'); ok && slash; slash = strchr(slash + 1, '/')) {
        *slash = '\0';
        ok = mkdir(path, 0777) == 0 || errno == EEXIST ||
             FAIL("cannot create the folder %s: %s; choose another folder with -o", path,
                  strerror(errno));
        *slash = '/';
    }
    free(path);
    return ok;
}

static bool cannot_write(const char *path) {
    return FAIL("cannot write %s: %s; check the folder and its free space", path, strerror(errno));
}

bool files_write_whole(const char *path, bool (*write)(FILE *out, void *context), void *context) {
    struct stat status;
    bool in_place = lstat(path, &status) == 0 && !S_ISREG(status.st_mode);
    char *temporary = in_place ? copy_text(path) : format_text("%s.%d.part", path, (int)getpid());
    FILE *out = fopen(temporary, in_place ? "we" : "wxe");
    bool ok = out ? write(out, context) : cannot_write(path);
    if (out) {
        bool written = !ferror(out);
        written = fclose(out) == 0 && written;
        ok = ok && ((written && (in_place || rename(temporary, path) == 0)) || cannot_write(path));
        if (!ok && !in_place) {
            unlink(temporary);
        }
    }
    free(temporary);
    return ok;
}
