#include "shim/cuda/thunks.h"

#include <dlfcn.h>
#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

#ifdef __x86_64__

/* The assembly below has these numbers too. */
enum { THUNK_COUNT = 256, THUNK_BYTES = 16 };

static struct { void *wrapper, *real; } targets[THUNK_COUNT];

static _Thread_local void *called;

__attribute__((used, visibility("hidden"))) void *opsum_thunk_enter(int index);
extern __attribute__((visibility("hidden"))) char opsum_thunks[];

void *opsum_thunk_enter(int index) {
    called = targets[index].real;
    return targets[index].wrapper;
}

/* Each thunk jumps to its wrapper with the arguments and the return address as they came. */
__asm__(".pushsection .text\n"
        ".globl opsum_thunks\n"
        ".hidden opsum_thunks\n"
        ".type opsum_thunks, @function\n"
        ".balign 16\n"
        "opsum_thunks:\n"
        ".cfi_startproc\n"
        ".set .Lthunk_index, 0\n"
        ".rept 256\n"
        "    endbr64\n"
        "    mov $.Lthunk_index, %r11d\n"
        "    jmp .Lthunk_common\n"
        "    .balign 16\n"
        "    .set .Lthunk_index, .Lthunk_index + 1\n"
        ".endr\n"
        ".Lthunk_common:\n"
        /* Six arguments, and one more word to align the stack. */
        ".irp name, rdi, rsi, rdx, rcx, r8, r9, r11\n"
        "    push %\\name\n"
        "    .cfi_adjust_cfa_offset 8\n"
        ".endr\n"
        "    mov %r11d, %edi\n"
        "    call opsum_thunk_enter\n"
        ".irp name, r11, r9, r8, rcx, rdx, rsi, rdi\n"
        "    pop %\\name\n"
        "    .cfi_adjust_cfa_offset -8\n"
        ".endr\n"
        "    jmp *%rax\n"
        ".cfi_endproc\n"
        ".size opsum_thunks, . - opsum_thunks\n"
        ".popsection\n");

void *thunk_make(void *wrapper, void *real) {
    for (size_t i = 0; i < THUNK_COUNT; i++) {
        /* The thunks of a library that was unloaded are used again. */
        Dl_info library;
        bool is_same = targets[i].real == real && targets[i].wrapper == wrapper;
        if (is_same || !targets[i].real || !dladdr(targets[i].real, &library)) {
            targets[i].wrapper = wrapper;
            targets[i].real = real;
            return opsum_thunks + i * THUNK_BYTES;
        }
    }
    return NULL;
}

void *thunk_unwrap(void *address) {
    uintptr_t index = ((uintptr_t)address - (uintptr_t)opsum_thunks) / THUNK_BYTES;
    return index < THUNK_COUNT ? targets[index].real : address;
}

void *thunk_take_real(void) {
    void *real = called;
    called = NULL;
    return real;
}

#else

void *thunk_make(void *wrapper, void *real) {
    (void)wrapper, (void)real;
    return NULL;
}

void *thunk_unwrap(void *address) { return address; }

void *thunk_take_real(void) { return NULL; }

#endif
