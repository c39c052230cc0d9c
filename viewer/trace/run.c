#include "viewer/trace/run.h"

#include "core/error.h"
#include "viewer/writer/writer.h"

#include <dirent.h>
#include <errno.h>
#include <fnmatch.h>
#include <stdlib.h>
#include <string.h>
#include <sys/stat.h>

static bool add_file(struct run *run, const char *path) {
    writer_settle(path);
    struct store *store = store_open(path, STORE_READ);
    if (store) {
        *APPEND(run->stores) = store;
    }
    return store != NULL;
}

static int is_trace_name(const struct dirent *entry) {
    return fnmatch("*.db", entry->d_name, FNM_PERIOD) == 0;
}

static bool add_folder(struct run *run) {
    struct dirent **entries = NULL;
    int count = scandir(run->path, &entries, is_trace_name, versionsort);
    if (count < 0) {
        return FAIL("%s: %s; check the folder's permissions", run->path, strerror(errno));
    }
    bool ok = count > 0 || FAIL("%s: the folder holds no *.db file; name a trace, or a folder of "
                                "one run's traces",
                                run->path);
    for (int i = 0; i < count; i++) {
        char *path = format_text("%s/%s", run->path, entries[i]->d_name);
        ok = ok && add_file(run, path);
        free(path);
        free(entries[i]);
    }
    free(entries);
    return ok;
}

struct run *run_open(const char *path) {
    struct run *run = allocate(1, sizeof *run);
    run->path = copy_text(path);
    struct stat file;
    bool is_folder = stat(path, &file) == 0 && S_ISDIR(file.st_mode);
    if (is_folder ? add_folder(run) : add_file(run, path)) {
        return run;
    }
    run_close(run);
    return NULL;
}

bool run_ok(const struct run *run) {
    for (int64_t i = 0; i < run->stores.count; i++) {
        if (!store_ok(run->stores.items[i])) {
            return false;
        }
    }
    return true;
}

void run_close(struct run *run) {
    if (!run) {
        return;
    }
    for (int64_t i = 0; i < run->stores.count; i++) {
        store_close(run->stores.items[i]);
    }
    free(run->stores.items);
    free(run->path);
    free(run);
}
