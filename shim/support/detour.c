#include "shim/support/detour.h"

#ifdef __x86_64__

#include <stdbool.h>
#include <string.h>
#include <sys/mman.h>
#include <unistd.h>

enum { JUMP_BYTES = 14, LONGEST_INSTRUCTION = 15 };

static const uint8_t endbr64[] = {0xf3, 0x0f, 0x1e, 0xfa};

/* jmp *0(%rip), and then the address: it needs no register, and reaches anywhere. */
static uint8_t *write_jump(uint8_t *code, const void *target) {
    static const uint8_t jump[] = {0xff, 0x25, 0, 0, 0, 0};
    memcpy(code, jump, sizeof jump);
    memcpy(code + sizeof jump, &target, sizeof target);
    return code + JUMP_BYTES;
}

/* The length of a ModRM operand, or a negative number if it is relative to the instruction. */
static int operand_length(const uint8_t *code) {
    int mode = code[0] >> 6;
    int base = code[0] & 7;
    if (mode == 3) {
        return 1;
    }
    if (mode == 0 && base == 5) {
        return -LONGEST_INSTRUCTION;
    }
    int length = base == 4 ? 2 : 1;
    if (mode == 0) {
        return base == 4 && (code[1] & 7) == 5 ? length + 4 : length;
    }
    return length + (mode == 1 ? 1 : 4);
}

/* The length of an instruction that compilers put in prologues and that runs the same at any
 * address. Not above 0 for all others. */
static int movable_length(const uint8_t *code) {
    int at = code[0] == 0x64; /* %fs, for the stack protector */
    uint8_t rex = (code[at] & 0xf0) == 0x40 ? code[at++] : 0;
    uint8_t opcode = code[at++];
    if ((opcode & 0xf8) == 0x50) { /* push */
        return at;
    }
    if ((opcode & 0xf8) == 0xb8) { /* mov $constant */
        return at + (rex & 8 ? 8 : 4);
    }
    switch (opcode) {
    case 0x31: /* xor */
    case 0x39: /* cmp */
    case 0x63: /* movslq */
    case 0x85: /* test */
    case 0x89: /* mov */
    case 0x8b:
    case 0x8d: /* lea */
        return at + operand_length(code + at);
    case 0x83: /* sub, and, cmp with a constant */
        return at + operand_length(code + at) + 1;
    case 0x81:
        return at + operand_length(code + at) + 4;
    default:
        return 0;
    }
}

struct branch {
    int length; /* 0 for any other instruction */
    uint8_t condition;
    const uint8_t *target;
};

static struct branch conditional_branch(const uint8_t *code) {
    if ((code[0] & 0xf0) == 0x70) {
        return (struct branch){2, code[0] & 0xf, code + 2 + (int8_t)code[1]};
    }
    if (code[0] == 0x0f && (code[1] & 0xf0) == 0x80) {
        int32_t distance;
        memcpy(&distance, code + 2, sizeof distance);
        return (struct branch){6, code[1] & 0xf, code + 6 + distance};
    }
    return (struct branch){0};
}

/* Copies the instructions that the jump will overwrite, and jumps to the rest. */
static bool move_prologue(const uint8_t *start, uint8_t *copy) {
    memcpy(copy, endbr64, sizeof endbr64);
    copy += sizeof endbr64;
    const uint8_t *code = start;
    while (code < start + JUMP_BYTES) {
        struct branch branch = conditional_branch(code);
        int length = movable_length(code);
        if (branch.length > 0 && (branch.target < start || branch.target >= start + JUMP_BYTES)) {
            *copy++ = 0x70 | (branch.condition ^ 1);
            *copy++ = JUMP_BYTES;
            copy = write_jump(copy, branch.target);
            code += branch.length;
        } else if (length > 0) {
            memcpy(copy, code, (size_t)length);
            copy += length;
            code += length;
        } else {
            return false;
        }
    }
    write_jump(copy, code);
    return true;
}

static bool protect(const uint8_t *code, int protection) {
    uintptr_t page = (uintptr_t)code & ~((uintptr_t)getpagesize() - 1);
    return mprotect((void *)page, (uintptr_t)code + JUMP_BYTES - page, protection) == 0;
}

const char *detour(void *function, uint64_t size, void *replacement, void **original) {
    if (size < sizeof endbr64 + JUMP_BYTES + LONGEST_INSTRUCTION) {
        return "it is too short to redirect";
    }
    uint8_t *start = function;
    if (memcmp(start, endbr64, sizeof endbr64) == 0) {
        start += sizeof endbr64;
    }
    size_t page = (size_t)getpagesize();
    uint8_t *copy = mmap(NULL, page, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
    if (copy == MAP_FAILED) {
        return "there is no memory left";
    }
    if (!move_prologue(start, copy)) {
        munmap(copy, page);
        return "its first instructions are of an unknown kind";
    }
    /* Other code on the page stays executable throughout. */
    if (!protect(copy, PROT_READ | PROT_EXEC) ||
        !protect(start, PROT_READ | PROT_WRITE | PROT_EXEC)) {
        munmap(copy, page);
        return "this system does not let code be rewritten";
    }
    *original = copy;
    write_jump(start, replacement);
    protect(start, PROT_READ | PROT_EXEC);
    return NULL;
}

#else

const char *detour(void *function, uint64_t size, void *replacement, void **original) {
    (void)function, (void)size, (void)replacement, (void)original;
    return "only x86-64 code can be redirected";
}

#endif
