#include "shim/onednn/copies.h"

#include "core/debug.h"
#include "core/elf.h"
#include "shim/layer.h"
#include "shim/onednn/onednn.h"
#include "shim/support/detour.h"
#include "shim/support/library.h"

#include <dlfcn.h>
#include <link.h>
#include <stdatomic.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/stat.h>

static const char *const symbols[] = {
#define X(member, symbol, result, parameters) symbol,
    ONEDNN_FUNCTIONS(X)
#undef X
};

enum { FUNCTION_COUNT = sizeof symbols / sizeof *symbols, EXECUTE = FUNCTION_COUNT - 1 };
_Static_assert(sizeof(struct onednn_functions) == sizeof(void *[FUNCTION_COUNT]), "no padding");

/* The smallest build of oneDNN is larger than this. */
enum { SMALLEST_HOST_BYTES = 1 << 20 };

static struct onednn *_Atomic copies;

static void add_copy(struct onednn *copy) {
    copy->next = atomic_load(&copies);
    while (!atomic_compare_exchange_weak(&copies, &copy->next, copy)) {
    }
}

/* PyTorch's ops are traced all the same, and only the primitives inside them go unlisted. */
static void give_up(const char *name, const char *reason) {
    char message[512];
    snprintf(message, sizeof message, "the oneDNN in %s is not traced: %s", name, reason);
    recorder.notice(strcmp(name, "libtorch_cpu.so") == 0 ? NOTICE_INFO : NOTICE_UNATTACHED,
                    message);
}

/* Returns why the copy cannot be traced, or NULL. dnnl_version needs no initialisation. */
static const char *examine(struct onednn *copy, void *const addresses[FUNCTION_COUNT]) {
    struct onednn_functions *call = &copy->call;
    memcpy(call, addresses, sizeof *call);
    if (call->version) {
        copy->version = *call->version();
        if (copy->version.major != 2 && copy->version.major != 3) {
            return "only versions 2 and 3 are known; use one of those";
        }
    }
    if (!call->query) {
        call->query = call->query_method;
    }
    copy->traceable = call->version && call->kind_name && call->algorithm_name && call->query &&
                      (call->descriptor || call->descriptor_method) && call->memory_layout &&
                      (call->memory_data || call->memory_data_v2) &&
                      (call->layout_query || copy->version.major == 2);
    return copy->traceable ? NULL
                           : "the linker dropped functions that describe a primitive; link it "
                             "without --gc-sections, or as a shared library";
}

/* Another preload may wrap dnnl_primitive_execute too. Unlike oneDNN, it has no dnnl_version. */
static void *next_wrapper(void) {
    Dl_info execute;
    Dl_info version;
    void *next = dlsym(RTLD_NEXT, symbols[EXECUTE]);
    if (!next || !dladdr(next, &execute)) {
        return NULL;
    }
    void *next_version = dlsym(RTLD_NEXT, "dnnl_version");
    bool real =
        next_version && dladdr(next_version, &version) && version.dli_fbase == execute.dli_fbase;
    return real ? NULL : next;
}

/* The handle is kept, so that the library stays where its functions were found. */
static struct onednn *open_shared(const struct link_map *map) {
    void *handle = dlopen(map->l_name[0] ? map->l_name : NULL, RTLD_LAZY | RTLD_NOLOAD);
    struct onednn *copy = handle ? calloc(1, sizeof *copy) : NULL;
    if (!copy) {
        return NULL;
    }
    void *addresses[FUNCTION_COUNT];
    for (int i = 0; i < FUNCTION_COUNT; i++) {
        addresses[i] = dlsym(handle, symbols[i]);
    }
    void *wrapper = next_wrapper();
    if (wrapper) {
        addresses[EXECUTE] = wrapper;
    }
    dlerror(); /* the job must not find these failures */
    const char *problem = examine(copy, addresses);
    if (problem) {
        give_up(basename(map->l_name), problem);
    }
    DEBUG_LOG("attach", "the oneDNN in %s is traced, through its symbols", map->l_name);
    copy->base = map->l_addr;
    add_copy(copy);
    return copy;
}

/* A stream is a C++ object, and its table of methods lies in the library that made it. */
const struct onednn *onednn_of(const void *stream) {
    const void *stream_class = *(const void *const *)stream;
    struct onednn *copy;
    for (copy = copies; copy; copy = copy->next) {
        if (copy->stream_class == stream_class && !copy->unloaded) {
            return copy;
        }
    }
    Dl_info info;
    struct link_map *map;
    if (!dladdr1(stream_class, &info, (void **)&map, RTLD_DL_LINKMAP)) {
        return NULL;
    }
    for (copy = copies; copy && (copy->base != map->l_addr || copy->unloaded); copy = copy->next) {
    }
    if (!copy) {
        copy = open_shared(map);
    }
    if (copy) {
        copy->stream_class = stream_class;
    }
    return copy;
}

static void attach_linked(const struct library *library, const struct elf_symbol *found) {
    void *addresses[FUNCTION_COUNT];
    for (int i = 0; i < FUNCTION_COUNT; i++) {
        addresses[i] = found[i].name ? (void *)(library->base + found[i].address) : NULL;
    }
    struct onednn *copy = calloc(1, sizeof *copy);
    const char *problem = copy ? examine(copy, addresses) : "there is no memory left";
    if (!problem) {
        problem = detour(addresses[EXECUTE], found[EXECUTE].size, (void *)onednn_trace,
                         (void **)&copy->call.execute);
    }
    if (problem) {
        give_up(library->name, problem);
        free(copy);
        return;
    }
    DEBUG_LOG("attach", "the oneDNN in %s is traced, through a patch", library->path);
    copy->base = library->base;
    add_copy(copy);
}

/* Every oneDNN allocates aligned memory and has GELU among its post-ops, and most use OpenMP. This
 * test spares nearly every other large file a pass over its symbols. */
static bool may_hold_onednn(const struct elf_file *file) {
    return elf_imports(file, "posix_memalign") &&
           (elf_imports(file, "erff") || elf_imports(file, "omp_get_max_threads"));
}

static bool holds_stripped_onednn(const struct elf_file *file) {
    static const char mark[] = "eltwise_gelu_erf";
    if (elf_has_static_symbols(file) || elf_imports(file, symbols[EXECUTE])) {
        return false;
    }
    uint64_t size;
    const uint8_t *constants = elf_section(file, ".rodata", &size);
    return constants && memmem(constants, size, mark, sizeof mark - 1);
}

void onednn_library_loaded(const struct library *library) {
    for (struct onednn *copy = copies; copy; copy = copy->next) {
        if (copy->base == library->base) {
            copy->unloaded = true;
        }
    }
    struct stat status;
    struct elf_file file;
    if (strncmp(library->name, "libdnnl", strlen("libdnnl")) == 0 ||
        stat(library->path, &status) != 0 || status.st_size < SMALLEST_HOST_BYTES ||
        !elf_open(&file, library->path)) {
        return;
    }
    if (may_hold_onednn(&file)) {
        struct elf_symbol found[FUNCTION_COUNT];
        elf_find(&file, ELF_BOTH, symbols, FUNCTION_COUNT, found);
        if (found[EXECUTE].name) {
            attach_linked(library, found);
        } else if (holds_stripped_onednn(&file)) {
            give_up(library->name, "the file is stripped; use a build that keeps its symbols");
        } else {
            DEBUG_LOG("attach", "%s holds no oneDNN", library->path);
        }
    }
    elf_close(&file);
}
