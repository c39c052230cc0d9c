#include "viewer/writer/unlogged_processes.h"

#include <dirent.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/stat.h>

static bool file_mentions(int64_t pid, const char *name, int separator, const char *text) {
    char *path = format_text("/proc/%d/%s", (int)pid, name);
    FILE *file = fopen(path, "re");
    char *entry = NULL;
    size_t size = 0;
    bool found = false;
    while (file && !found && getdelim(&entry, &size, separator, file) > 0) {
        found = strstr(entry, text) != NULL;
    }
    if (file) {
        fclose(file);
    }
    free(entry);
    free(path);
    return found;
}

static bool is_opsum(int64_t pid) {
    struct stat own;
    struct stat other;
    char *path = format_text("/proc/%d/exe", (int)pid);
    bool same = stat("/proc/self/exe", &own) == 0 && stat(path, &other) == 0 &&
                own.st_dev == other.st_dev && own.st_ino == other.st_ino;
    free(path);
    return same;
}

/* A program was started with the spool's variable, and a fork has its parent's mapping of it. */
static bool belongs(const struct spool *spool, struct process_id process) {
    const struct process_id *owner = &spool->control->owner;
    if (process.started < owner->started || process.pid == owner->pid || is_opsum(process.pid)) {
        return false;
    }
    char *variable = format_text(SPOOL_VARIABLE "=%s", spool->folder);
    bool found = file_mentions(process.pid, "environ", '\0', variable) ||
                 file_mentions(process.pid, "maps", '\n', spool->folder);
    free(variable);
    return found;
}

bool unlogged_process_exists(const struct spool *spool) {
    static struct process_id known; /* saves a search of /proc while it runs */
    if (process_state(known) != PROCESS_GONE) {
        return true;
    }
    bool found = false;
    DIR *processes = opendir("/proc");
    for (struct dirent *entry; processes && !found && (entry = readdir(processes));) {
        int64_t pid = strtol(entry->d_name, NULL, 10);
        found = pid > 0 && belongs(spool, known = process_identify(pid));
    }
    if (processes) {
        closedir(processes);
    }
    if (!found) {
        known.pid = 0;
    }
    return found;
}
