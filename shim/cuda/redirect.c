#include "shim/cuda/redirect.h"

#include "shim/cuda/symbols.h"
#include "shim/cuda/thunks.h"
#include "shim/layer.h"

#include <dlfcn.h>
#include <stdio.h>
#include <string.h>

enum { MAX_CHANGES = 64 };

static bool starts_with(const char *text, const char *start) {
    return strncmp(text, start, strlen(start)) == 0;
}

/* How the names of a library's functions start, or NULL. A wheel may add "-HASH" to a file's name.
 * cuDNN's other libraries are left alone: libcudnn passes calls on to them through dlsym. */
static const char *prefix_of(const char *file) {
    static const struct {
        const char *file, *functions;
    } families[] = {{"libcublas", "cublas"},
                    {"libcublasLt", "cublasLt"},
                    {"libcudnn", "cudnn"},
                    {"libnccl", "nccl"}};
    size_t length = strcspn(file, ".-");
    for (size_t i = 0; i < sizeof families / sizeof *families; i++) {
        if (length == strlen(families[i].file) && starts_with(file, families[i].file)) {
            return families[i].functions;
        }
    }
    return NULL;
}

/* Returns NULL, or why it changed nothing. */
static const char *redirect(uintptr_t base, const char *prefix) {
    Dl_info self;
    struct symbol_table shim, table;
    if (!dladdr((void *)redirect, &self) || !symbols_open(&shim, (uintptr_t)self.dli_fbase) ||
        !symbols_open(&table, base)) {
        return "its symbol table has an unknown form";
    }
    struct symbol_change changes[MAX_CHANGES];
    int count = 0;
    for (Elf64_Sym *symbol = table.symbols; symbol < table.symbols + table.count; symbol++) {
        const char *name = symbols_function_name(&table, symbol);
        void *wrapper = name && starts_with(name, prefix) ? symbols_find(&shim, name) : NULL;
        if (!wrapper) {
            continue;
        }
        void *thunk = thunk_make(wrapper, (void *)(base + symbol->st_value));
        if (!thunk || count == MAX_CHANGES) {
            return "too many such libraries are loaded, or this is not x86-64";
        }
        changes[count++] = (struct symbol_change){symbol, thunk};
    }
    if (count > 0 && !symbols_change(&table, changes, count)) {
        return "its symbol table cannot be written";
    }
    return NULL;
}

void redirect_library(const struct library *library) {
    const char *prefix = prefix_of(library->name);
    const char *reason = prefix ? redirect(library->base, prefix) : NULL;
    if (reason) {
        char message[512];
        snprintf(message, sizeof message,
                 "calls that reach %.200s through dlsym are seen only as launches: %s",
                 library->name, reason);
        recorder.notice(NOTICE_INFO, message);
    }
}
