/* The dynamic symbol table of a loaded library, in memory, which is what dlsym reads. Use it only
 * while the library initialises, when the loader's lock is held. */
#ifndef OPSUM_SHIM_CUDA_SYMBOLS_H
#define OPSUM_SHIM_CUDA_SYMBOLS_H

#include <link.h>
#include <stdbool.h>

struct symbol_table {
    uintptr_t base;
    const Elf64_Phdr *segments;
    int segment_count;
    Elf64_Sym *symbols;
    size_t count;
    const char *names;
    size_t names_size;
};

struct symbol_change {
    Elf64_Sym *symbol;
    const void *address;
};

/* Of the library that was loaded at `base`. False unless it has a GNU hash table, and all of its
 * tables lie in its segments. */
bool symbols_open(struct symbol_table *table, uintptr_t base);
/* NULL unless the symbol is a plain function in the library's own code. */
const char *symbols_function_name(const struct symbol_table *table, const Elf64_Sym *symbol);
/* The function of that name, or NULL. Each call is a pass over the symbols. */
void *symbols_find(const struct symbol_table *table, const char *name);
/* Gives each symbol its new address. False, with none changed, if they cannot be written. */
bool symbols_change(const struct symbol_table *table, const struct symbol_change *changes,
                    int count);

#endif
