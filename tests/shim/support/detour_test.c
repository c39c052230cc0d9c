#include "shim/support/detour.h"

#include <criterion/criterion.h>
#include <string.h>
#include <sys/mman.h>

#ifdef __x86_64__

typedef long function(long);

static function *original;

static long add_a_thousand(long value) { return original(value) + 1000; }

static function *load(const uint8_t *code, size_t size) {
    void *page = mmap(NULL, 4096, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
    cr_assert_neq(page, MAP_FAILED);
    memcpy(page, code, size);
    cr_assert_eq(mprotect(page, 4096, PROT_READ | PROT_EXEC), 0);
    return (function *)page;
}

Test(detour, moves_a_prologue_that_branches) {
    static const uint8_t code[] = {0xf3, 0x0f, 0x1e, 0xfa,             /* endbr64 */
                                   0x48, 0x85, 0xff,                   /* test %rdi, %rdi */
                                   0x74, 0x13,                         /* je zero */
                                   0x55,                               /* push %rbp */
                                   0x48, 0x89, 0xe5,                   /* mov %rsp, %rbp */
                                   0x48, 0x81, 0xec, 0,    1,    0, 0, /* sub $256, %rsp */
                                   0x48, 0x8d, 0x44, 0x3f, 0x01,       /* lea 1(%rdi,%rdi), %rax */
                                   0xc9, 0xc3, 0xcc,                   /* leave; ret */
                                   0xb8, 7,    0,    0,    0,          /* zero: mov $7, %eax */
                                   0xc3};
    function *patched = load(code, sizeof code);
    cr_assert_eq(patched(5), 11);
    cr_assert_null(
        detour((void *)patched, sizeof code, (void *)add_a_thousand, (void **)&original));
    cr_expect_eq(patched(5), 1011);
    cr_expect_eq(patched(0), 1007);
}

Test(detour, leaves_code_that_depends_on_its_address_untouched) {
    static const uint8_t code[48] = {0x48, 0x8d, 0x05, 0, 0, 0, 0, /* lea 0(%rip), %rax */
                                     0xc3};
    function *unpatched = load(code, sizeof code);
    cr_expect_not_null(
        detour((void *)unpatched, sizeof code, (void *)add_a_thousand, (void **)&original));
    cr_expect_arr_eq((void *)unpatched, code, sizeof code);
}

#endif
