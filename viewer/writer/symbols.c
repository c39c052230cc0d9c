#include "viewer/writer/symbols.h"

#include "core/elf.h"
#include "core/memory.h"
#include "core/utf8.h"
#include "viewer/util/text.h"

#include <dlfcn.h>
#include <inttypes.h>
#include <search.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

struct frame {
    char *line, *text;
};

/* Finding a name takes a pass over a library's symbols, and stacks share most of their frames. */
static void *known_frames;

static int compare_frames(const void *a, const void *b) {
    return strcmp(((const struct frame *)a)->line, ((const struct frame *)b)->line);
}

static char *demangle(const char *name) {
    static char *(*demangler)(const char *, char *, size_t *, int *);
    void *library = demangler ? NULL : dlopen("libstdc++.so.6", RTLD_LAZY | RTLD_LOCAL);
    if (library) {
        demangler = (__typeof__(demangler))dlsym(library, "__cxa_demangle");
    }
    bool is_mangled = demangler && text_starts_with(name, "_Z");
    char *plain = is_mangled ? demangler(name, NULL, NULL, &(int){0}) : NULL;
    return plain ? plain : copy_text(name);
}

static char *describe_frame(const char *line) {
    enum { NAME_LIMIT = 200 };
    char *path = NULL;
    uint64_t address = strtoull(line, &path, 16);
    if (*path == ' ') {
        path++;
    }
    struct elf_file file;
    /* A return address may be just past the end of the calling function. */
    const char *name = elf_open(&file, path) ? elf_function_at(&file, address - 1).name : NULL;
    char *function = demangle(name ? name : "?");
    char *text =
        format_text("%.*s (%s+0x%" PRIx64 ")", NAME_LIMIT, function, basename(path), address);
    mend_utf8(text);
    free(function);
    elf_close(&file);
    return text;
}

static const char *frame_text(char *line) {
    struct frame **known = tfind(&(struct frame){line, NULL}, &known_frames, compare_frames);
    if (known) {
        return (*known)->text;
    }
    struct frame *frame = allocate(1, sizeof *frame);
    *frame = (struct frame){copy_text(line), describe_frame(line)};
    tsearch(frame, &known_frames, compare_frames);
    return frame->text; /* NOLINT(clang-analyzer-unix.Malloc): the tree keeps it */
}

char *symbols_name_stack(const char *frames) {
    char *lines = copy_text(frames);
    char *stack = copy_text("");
    for (char *rest = lines, *line; (line = strsep(&rest, "\n")) && *line;) {
        char *longer = format_text("%s%s%s", stack, *stack ? "\n" : "", frame_text(line));
        free(stack);
        stack = longer;
    }
    free(lines);
    return stack;
}
