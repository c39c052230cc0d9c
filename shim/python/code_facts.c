#include "shim/python/code_facts.h"

#include "core/hints.h"
#include "shim/python/frameworks.h"
#include "shim/support/source.h"

static bool runs_a_module(frame_t *frame) {
    return frame_is_named(frame, "_call_impl") || frame_is_named(frame, "forward") ||
           frame_is_named(frame, "__call__");
}

/* Inductor and Triton choose among a kernel's variants by running each many times. What Inductor
 * runs as it compiles is left out too, as it does not run it when its cache is warm. */
static bool tunes_kernels(frame_t *frame) {
    static const struct {
        const char *function, *folder;
    } tuners[] = {{"benchmark_all_configs", "/torch/_inductor/"},
                  {"benchmark_choices", "/torch/_inductor/"},
                  {"benchmark_gpu", "/torch/_inductor/"},
                  {"compile_fx", "/torch/_inductor/"},
                  {"compile_fx_inner", "/torch/_inductor/"},
                  {"coordinate_descent_tuning", "/torch/_inductor/"},
                  {"_bench", "/triton/runtime/"}};
    for (size_t i = 0; i < sizeof tuners / sizeof *tuners; i++) {
        if (frame_is_named(frame, tuners[i].function)) {
            char encoded[PATH_MAX];
            return strstr(frameworks_file_of(frame, encoded), tuners[i].folder) != NULL;
        }
    }
    return false;
}

/* A pickle may hold a time, a random name or an address. */
static bool pickles_for_collective(frame_t *frame) {
    static const char *const functions[] = {"all_gather_object",   "broadcast_object_list",
                                            "gather_object",       "recv_object_list",
                                            "scatter_object_list", "send_object_list"};
    for (size_t i = 0; i < sizeof functions / sizeof *functions; i++) {
        if (frame_is_named(frame, functions[i])) {
            char encoded[PATH_MAX];
            return !frameworks_is_the_jobs_own(frameworks_file_of(frame, encoded));
        }
    }
    return false;
}

RARE static unsigned find_facts(frame_t *frame) {
    char encoded[PATH_MAX];
    const char *file = frameworks_file_of(frame, encoded);
    return (frameworks_is_the_jobs_own(file) ? CODE_IS_THE_JOBS : 0) |
           (source_is_installed(file) ? CODE_IS_INSTALLED : 0) |
           (runs_a_module(frame) ? CODE_MAY_RUN_MODULE : 0) |
           (tunes_kernels(frame) ? CODE_TUNES_KERNELS : 0) |
           (pickles_for_collective(frame) ? CODE_PICKLES_FOR_COLLECTIVE : 0);
}

/* New code may take the address of old, but hardly with its name and file at theirs as well. */
static uint64_t key_of(const PyCodeObject *code) {
    const PyASCIIObject *file = (const PyASCIIObject *)code->co_filename;
    uint64_t key =
        mix((uintptr_t)code, (uintptr_t)code->co_name << 16 ^ (uint64_t)code->co_firstlineno);
    key = mix(key, (uintptr_t)file << 16 ^ (uint64_t)file->length);
    return mix(key, (uint64_t)file->hash + (uint64_t)frameworks_count());
}

unsigned code_facts(frame_t *frame) {
    enum { FACT_BITS = 8, SLOTS = 1 << 10 };
    static _Atomic uint64_t recent[SLOTS]; /* most of the key, and the facts */
    uint64_t key = key_of(frame_code(frame));
    _Atomic uint64_t *slot = &recent[key % SLOTS];
    uint64_t known = atomic_load_explicit(slot, memory_order_relaxed);
    if (known >> FACT_BITS != key >> FACT_BITS) {
        known = key >> FACT_BITS << FACT_BITS | find_facts(frame);
        atomic_store_explicit(slot, known, memory_order_relaxed);
    }
    return known & ((1 << FACT_BITS) - 1);
}
