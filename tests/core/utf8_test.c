#include "core/utf8.h"

#include "core/memory.h"

#include <criterion/criterion.h>

Test(utf8, only_a_well_formed_character_has_a_length) {
    cr_assert_eq(utf8_length("é"), 2);
    cr_assert_eq(utf8_length("\xF0\x9F\x98\x80"), 4);
    const char *bad[] = {"\x80", "\xC0\x80", "\xE2\x82", "\xED\xA0\x80", "\xF4\x90\x80\x80"};
    for (int64_t i = 0; i < COUNT_OF(bad); i++) {
        cr_expect_eq(utf8_length(bad[i]), 0);
    }
}

Test(utf8, only_bytes_that_are_not_utf8_are_mended) {
    char text[] = "\xC3\xA9 \xF0\x9F\x98\x80 \xE9 \xC0\x80 \xED\xA0\x80 \xFF \xE2\x82";
    mend_utf8(text);
    cr_assert_str_eq(text, "\xC3\xA9 \xF0\x9F\x98\x80 ? \?\? \?\?\? ? \?\?");
}
