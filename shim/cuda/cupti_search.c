#include "shim/cuda/cupti_search.h"

#include "core/debug.h"
#include "shim/cuda/interpose.h"
#include "shim/support/environment.h"

#include <dlfcn.h>
#include <link.h>
#include <stdio.h>
#include <string.h>

static void *open_in(const char *folder, const char *name) {
    char path[2 * PATH_MAX];
    snprintf(path, sizeof path, "%s%s", folder, name);
    void *cupti = dlopen(path, RTLD_LAZY | RTLD_LOCAL);
    DEBUG_LOG("attach", "trying %s: %s", path, cupti ? "loaded" : dlerror());
    return cupti;
}

/* Keeps the folder of Python's packages, with a slash, that the first library from one lies in. */
static int find_packages(struct dl_phdr_info *object, size_t size, void *folder) {
    (void)size;
    const char *end = strstr(object->dlpi_name, "-packages/");
    if (end) {
        snprintf(folder, PATH_MAX, "%.*s-packages/", (int)(end - object->dlpi_name),
                 object->dlpi_name);
    }
    return end != NULL;
}

static void *open_from_wheel(void) {
    char packages[PATH_MAX];
    if (!dl_iterate_phdr(find_packages, packages)) {
        return NULL;
    }
    void *cupti = open_in(packages, "nvidia/cu13/lib/libcupti.so.13");
    return cupti ? cupti : open_in(packages, "nvidia/cuda_cupti/lib/libcupti.so.12");
}

static void *open_from_toolkit(void) {
    const char *const roots[] = {environment_get("CUDA_HOME"), CUDA_ROOT, "/usr/local/cuda"};
    void *cupti = NULL;
    for (size_t i = 0; !cupti && i < sizeof roots / sizeof *roots; i++) {
        if (roots[i]) {
            cupti = open_in(roots[i], "/lib64/libcupti.so");
        }
        if (roots[i] && !cupti) {
            cupti = open_in(roots[i], "/extras/CUPTI/lib64/libcupti.so");
        }
    }
    return cupti;
}

/* The job's own comes first, loaded or not: two CUPTIs in one process do not get on. */
void *cupti_open(void) {
    char path[PATH_MAX];
    void *cupti = find_loaded_library("libcupti", path) ? open_in("", path) : NULL;
    if (!cupti) {
        cupti = open_from_wheel();
    }
    if (!cupti) {
        cupti = open_in("", "libcupti.so.13");
    }
    if (!cupti) {
        cupti = open_in("", "libcupti.so.12");
    }
    return cupti ? cupti : open_from_toolkit();
}
