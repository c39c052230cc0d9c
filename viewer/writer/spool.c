#include "viewer/writer/spool.h"

#include "core/error.h"
#include "store/ingest.h"
#include "viewer/util/text.h"
#include "viewer/writer/command_line.h"
#include "viewer/writer/output_path.h"

#include <argz.h>
#include <dirent.h>
#include <errno.h>
#include <fcntl.h>
#include <signal.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/file.h>
#include <sys/mman.h>
#include <sys/stat.h>
#include <unistd.h>

/* A file that only holds disk space, so that a full disk can still be noted in the trace. */
#define RESERVED_NAME "ballast"
enum { RESERVED_BYTES = 256 << 10, MAX_NAME_TRIES = 10000 };

static void read_boot_id(char id[40]) {
    FILE *file = fopen("/proc/sys/kernel/random/boot_id", "re");
    if (!file || !fgets(id, 40, file)) {
        id[0] = '\0';
    }
    if (file) {
        fclose(file);
    }
}

bool spool_process_runs(const struct spool *spool, struct process_id process) {
    static char boot_id[40];
    if (!boot_id[0]) {
        read_boot_id(boot_id);
    }
    return strncmp(boot_id, spool->control->boot_id, sizeof boot_id) == 0 &&
           process_state(process) != PROCESS_GONE;
}

static struct spool *new_spool(const char *trace) {
    struct spool *spool = allocate(1, sizeof *spool);
    spool->trace = copy_text(trace);
    spool->folder = format_text("%s" SPOOL_SUFFIX, trace);
    spool->lock_file = -1;
    return spool;
}

struct spool *spool_open(const char *trace) {
    struct spool *spool = new_spool(trace);
    spool->control = spool_map(spool->folder, CONTROL_NAME, 0, sizeof *spool->control, false);
    if (spool->control && spool->control->magic == LOG_MAGIC) {
        return spool;
    }
    spool_close(spool);
    return NULL;
}

bool spool_lock(struct spool *spool) {
    char *path = format_text("%s/" CONTROL_NAME, spool->folder);
    spool_unlock(spool);
    int file = open(path, O_RDWR | O_CLOEXEC);
    free(path);
    if (file < 0) {
        return false;
    }
    /* A job may be started with its standard descriptors closed, and the writer replaces those. */
    spool->lock_file = fcntl(file, F_DUPFD_CLOEXEC, 3);
    close(file);
    /* Some cluster file systems have no locks. */
    return flock(spool->lock_file, LOCK_EX | LOCK_NB) == 0 ||
           (errno != EWOULDBLOCK && !spool_process_runs(spool, spool->control->writer));
}

void spool_unlock(struct spool *spool) {
    if (spool->lock_file >= 0) {
        close(spool->lock_file);
    }
    spool->lock_file = -1;
}

bool spool_trace_is_gone(const struct spool *spool) {
    return access(spool->trace, F_OK) != 0 && (errno == ENOENT || errno == ENOTDIR);
}

void spool_report_trace_gone(const struct spool *spool) {
    print_error("%s was deleted or moved while the job ran, and the whole trace with it; record "
                "outside the folders that the job empties",
                spool->trace);
}

static void remove_file(const char *stem, const char *suffix) {
    char *path = format_text("%s%s", stem, suffix);
    unlink(path);
    free(path);
}

void spool_free_reserved_space(const struct spool *spool) {
    remove_file(spool->folder, "/" RESERVED_NAME);
}

static const char *unrecorded_program_of(const struct dirent *entry) {
    const char *name = entry->d_name;
    return text_starts_with(name, ESCAPE_PREFIX) ? name + strlen(ESCAPE_PREFIX) : NULL;
}

char *spool_take_unrecorded_program(const struct spool *spool) {
    char *program = NULL;
    DIR *folder = opendir(spool->folder);
    for (struct dirent *entry; folder && !program && (entry = readdir(folder));) {
        if (unrecorded_program_of(entry) && unlinkat(dirfd(folder), entry->d_name, 0) == 0) {
            program = copy_text(unrecorded_program_of(entry));
        }
    }
    if (folder) {
        closedir(folder);
    }
    return program;
}

void spool_remove(const struct spool *spool) {
    DIR *folder = opendir(spool->folder);
    for (struct dirent *entry; folder && (entry = readdir(folder));) {
        if (entry->d_name[strspn(entry->d_name, "0123456789")] == '\0' ||
            unrecorded_program_of(entry)) {
            unlinkat(dirfd(folder), entry->d_name, 0);
        }
    }
    if (folder) {
        closedir(folder);
    }
    spool_free_reserved_space(spool);
    remove_file(spool->folder, "/" CONTROL_NAME);
    rmdir(spool->folder);
}

void spool_close(struct spool *spool) {
    if (!spool) {
        return;
    }
    if (spool->control) {
        munmap(spool->control, sizeof *spool->control);
    }
    spool_unlock(spool);
    free(spool->trace);
    free(spool->folder);
    free(spool);
}

/* A writer whose owner has gone only waits for processes that outlive it, and may be stopped. */
static bool evict_writer(struct spool *old) {
    for (int tries = 0; !spool_lock(old) && access(old->folder, F_OK) == 0; tries++) {
        if (!old->control->settled && spool_process_runs(old, old->control->owner)) {
            return FAIL("%s is being recorded now; wait for that job, or choose another name",
                        old->trace);
        }
        if (tries == 1000) {
            return FAIL("%s is still being written; wait, or choose another name", old->trace);
        }
        old->control->stopped = STOP_ENDED;
        announce_change(&old->control->doorbell);
        usleep(10000);
    }
    old->control->stopped = STOP_ENDED;
    return true;
}

static bool remove_old_recording(const struct spool *spool) {
    struct spool *old = spool_open(spool->trace);
    bool cleared = !old || evict_writer(old);
    if (cleared) {
        spool_remove(spool);
        /* SQLite would apply a stale journal to the new file. */
        for (const char *const *suffix = (const char *[]){"", "-wal", "-shm", "-journal", NULL};
             *suffix; suffix++) {
            remove_file(spool->trace, *suffix);
        }
    }
    spool_close(old);
    return cleared;
}

enum claim { CLAIM_MADE, CLAIM_TAKEN, CLAIM_FAILED };

/* Making the folder is the step that only one of two racing commands can take. */
static enum claim claim_name(const struct spool *spool, bool force) {
    struct stat file;
    bool exists = lstat(spool->trace, &file) == 0;
    struct spool *other = exists ? NULL : spool_open(spool->trace);
    bool in_use =
        other && !other->control->settled && spool_process_runs(other, other->control->owner);
    bool is_leftover = other && !in_use;
    spool_close(other);
    if (exists && !(force && store_may_replace(spool->trace))) {
        return CLAIM_TAKEN;
    }
    if ((force || is_leftover) && !remove_old_recording(spool)) {
        return CLAIM_FAILED;
    }
    if (mkdir(spool->folder, 0777) == 0) {
        remove_file(spool->trace, "-wal");
        return CLAIM_MADE;
    }
    if (errno == EEXIST && !force) {
        return CLAIM_TAKEN;
    }
    print_error("cannot write %s: %s; choose another path", spool->trace, strerror(errno));
    return CLAIM_FAILED;
}

static struct spool *claim_spool(const char *path, bool force, enum naming naming) {
    for (int number = 0; number < MAX_NAME_TRIES; number++) {
        char *trace = number ? output_path_numbered(path, number) : copy_text(path);
        struct spool *spool = new_spool(trace);
        free(trace);
        enum claim claim = claim_name(spool, force && number == 0);
        if (claim == CLAIM_MADE) {
            if (number) {
                print_error("%s exists, so this run goes to %s", path, spool->trace);
            }
            return spool;
        }
        spool_close(spool);
        if (claim == CLAIM_FAILED) {
            return NULL;
        }
        if (naming == NAME_IS_FIXED) {
            break;
        }
    }
    if (store_may_replace(path)) {
        print_error("%s exists; choose another name, or replace it with --force", path);
    } else {
        print_error("%s exists, and is not a trace; choose another name, or remove it", path);
    }
    return NULL;
}

static bool create_control(struct spool *spool, const struct record_options *options, pid_t owner) {
    void *reserved = spool_map(spool->folder, RESERVED_NAME, 0, RESERVED_BYTES, true);
    struct control *control = spool_map(spool->folder, CONTROL_NAME, 0, sizeof *control, true);
    if (reserved) {
        munmap(reserved, RESERVED_BYTES);
    }
    spool->control = control;
    if (!control || !spool_lock(spool)) {
        return FAIL("cannot write %s: %s; free some space, or choose another folder", spool->trace,
                    strerror(errno));
    }
    control->options = *options;
    read_boot_id(control->boot_id);
    control->started_ns = monotonic_ns();
    control->owner = process_identify(owner);
    control->capture_room = options->capture_limit;
    control->root_status = -1;
    control->magic = LOG_MAGIC;
    return true;
}

static void store_number(struct store *store, const char *key, int number) {
    char text[16];
    snprintf(text, sizeof text, "%d", number);
    ingest_meta(store, 0, key, text);
}

static bool create_trace(const struct spool *spool, char **command) {
    void (*size_action)(int) = signal(SIGXFSZ, SIG_IGN);
    struct store *store = store_open(spool->trace, STORE_CREATE);
    char *words = NULL;
    size_t size = 0;
    if (store && store_execute(store, "BEGIN")) {
        store_number(store, "format", STORE_FORMAT);
        store_number(store, "sketch_version", SKETCH_VERSION);
        ingest_meta(store, 0, "opsum_version", PACKAGE_VERSION);
        record_options_store(&spool->control->options, store);
        if (command && argz_create(command, &words, &size) == 0) {
            char *line = command_line_quote(words, size);
            ingest_meta(store, 0, "command", line);
            free(line);
        }
        store_execute(store, "COMMIT; PRAGMA journal_mode = WAL");
    }
    free(words);
    bool created = store && store_close(store);
    signal(SIGXFSZ, size_action);
    return created;
}

struct spool *spool_create(const struct record_request *request, pid_t owner, char **command,
                           enum naming naming) {
    char *path = output_path(request->output, owner);
    struct spool *spool = path ? claim_spool(path, request->force, naming) : NULL;
    free(path);
    if (!spool) {
        return NULL;
    }
    spool->command_is_opsum = command && strcmp(basename(command[0]), "opsum") == 0;
    if (create_control(spool, &request->options, owner) && create_trace(spool, command)) {
        return spool;
    }
    spool_remove(spool);
    unlink(spool->trace);
    spool_close(spool);
    return NULL;
}
