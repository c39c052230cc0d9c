#include "shim/cuda/symbols.h"

#include <string.h>
#include <sys/mman.h>
#include <unistd.h>

static int find_segments(struct dl_phdr_info *object, size_t size, void *context) {
    (void)size;
    struct symbol_table *table = context;
    if (object->dlpi_addr != table->base) {
        return 0;
    }
    table->segments = object->dlpi_phdr;
    table->segment_count = object->dlpi_phnum;
    return 1;
}

/* Whether one segment holds all of these bytes, and has the permission `flag`. */
static bool is_mapped(const struct symbol_table *table, uintptr_t address, size_t size,
                      Elf64_Word flag) {
    for (int i = 0; i < table->segment_count; i++) {
        const Elf64_Phdr *segment = &table->segments[i];
        uintptr_t offset = address - table->base - segment->p_vaddr;
        if (segment->p_type == PT_LOAD && offset < segment->p_memsz) {
            return size <= segment->p_memsz - offset && segment->p_flags & flag;
        }
    }
    return false;
}

/* 0 if there is none. glibc has added the base to those that are addresses. */
static uintptr_t dynamic_entry(const struct symbol_table *table, Elf64_Sxword tag) {
    for (int i = 0; i < table->segment_count; i++) {
        if (table->segments[i].p_type != PT_DYNAMIC) {
            continue;
        }
        const Elf64_Dyn *entry = (const Elf64_Dyn *)(table->base + table->segments[i].p_vaddr);
        for (; entry->d_tag != DT_NULL; entry++) {
            if (entry->d_tag == tag) {
                return entry->d_un.d_val;
            }
        }
    }
    return 0;
}

/* No entry gives the number of symbols, but the hash table's last chain ends at the last one. */
static size_t count_symbols(const struct symbol_table *table) {
    const struct {
        uint32_t bucket_count, first_hashed, filter_words, filter_shift;
        uint64_t filter[];
    } *hash = (const void *)dynamic_entry(table, DT_GNU_HASH);
    if (!hash || !is_mapped(table, (uintptr_t)hash, sizeof *hash, PF_R)) {
        return 0;
    }
    const uint32_t *buckets = (const uint32_t *)(hash->filter + hash->filter_words);
    if (!is_mapped(table, (uintptr_t)buckets, hash->bucket_count * sizeof *buckets, PF_R)) {
        return 0;
    }
    size_t last = 0;
    for (uint32_t i = 0; i < hash->bucket_count; i++) {
        if (buckets[i] > last) {
            last = buckets[i];
        }
    }
    if (last < hash->first_hashed) {
        return 0;
    }
    const uint32_t *link = buckets + hash->bucket_count + (last - hash->first_hashed);
    for (; is_mapped(table, (uintptr_t)link, sizeof *link, PF_R); link++, last++) {
        if (*link & 1) {
            return last + 1;
        }
    }
    return 0;
}

bool symbols_open(struct symbol_table *table, uintptr_t base) {
    *table = (struct symbol_table){.base = base};
    if (!dl_iterate_phdr(find_segments, table)) {
        return false;
    }
    table->symbols = (Elf64_Sym *)dynamic_entry(table, DT_SYMTAB);
    table->count = count_symbols(table);
    table->names = (const char *)dynamic_entry(table, DT_STRTAB);
    table->names_size = dynamic_entry(table, DT_STRSZ);
    return table->count > 0 && table->names && table->names_size > 0 &&
           dynamic_entry(table, DT_SYMENT) == sizeof(Elf64_Sym) &&
           is_mapped(table, (uintptr_t)table->symbols, table->count * sizeof(Elf64_Sym), PF_R) &&
           is_mapped(table, (uintptr_t)table->names, table->names_size, PF_R) &&
           table->names[table->names_size - 1] == '\0';
}

const char *symbols_function_name(const struct symbol_table *table, const Elf64_Sym *symbol) {
    if (ELF64_ST_TYPE(symbol->st_info) != STT_FUNC || symbol->st_shndx == SHN_UNDEF ||
        symbol->st_shndx == SHN_ABS || symbol->st_name >= table->names_size ||
        !is_mapped(table, table->base + symbol->st_value, 1, PF_X)) {
        return NULL;
    }
    return table->names + symbol->st_name;
}

void *symbols_find(const struct symbol_table *table, const char *name) {
    for (size_t i = 0; i < table->count; i++) {
        const char *found = symbols_function_name(table, &table->symbols[i]);
        if (found && strcmp(found, name) == 0) {
            return (void *)(table->base + table->symbols[i].st_value);
        }
    }
    return NULL;
}

static uintptr_t page_start(uintptr_t address) { return address & ~((uintptr_t)getpagesize() - 1); }

static uintptr_t page_end(uintptr_t address) {
    return page_start(address + (uintptr_t)getpagesize() - 1);
}

/* The one segment that decides how these pages are protected. NULL if there are several. */
static const Elf64_Phdr *owner_of_pages(const struct symbol_table *table, uintptr_t start,
                                        uintptr_t end) {
    const Elf64_Phdr *owner = NULL;
    for (int i = 0; i < table->segment_count; i++) {
        const Elf64_Phdr *segment = &table->segments[i];
        uintptr_t address = table->base + segment->p_vaddr;
        bool protects = segment->p_type == PT_LOAD || segment->p_type == PT_GNU_RELRO;
        if (protects && address < end && address + segment->p_memsz > start) {
            if (owner) {
                return NULL;
            }
            owner = segment;
        }
    }
    return owner;
}

bool symbols_change(const struct symbol_table *table, const struct symbol_change *changes,
                    int count) {
    uintptr_t start = page_start((uintptr_t)table->symbols);
    uintptr_t end = page_end((uintptr_t)(table->symbols + table->count));
    const Elf64_Phdr *segment = owner_of_pages(table, start, end);
    if (!segment) {
        return false;
    }
    int protection = PROT_READ;
    if (segment->p_flags & PF_W) {
        protection |= PROT_WRITE;
    }
    /* Code on these pages stays executable throughout: a system may refuse to allow it again. */
    if (segment->p_flags & PF_X) {
        protection |= PROT_EXEC;
    }
    if (mprotect((void *)start, end - start, protection | PROT_WRITE) != 0) {
        return false;
    }
    for (int i = 0; i < count; i++) {
        /* The loader adds the base again, so this may wrap around. */
        changes[i].symbol->st_value = (uintptr_t)changes[i].address - table->base;
    }
    mprotect((void *)start, end - start, protection);
    return true;
}
