#include "core/cursor.h"

#include "core/utf8.h"

#include <criterion/criterion.h>

Test(cursor, a_text_without_its_end_is_damage) {
    char record[] = {1, 'a', 'b'};
    struct cursor cursor = {record, sizeof record, false};
    cr_assert_null(cursor_text(&cursor));
    cr_assert(cursor.bad);
}

Test(cursor, a_negative_size_in_a_shape_is_damage) {
    int64_t shape[] = {2, -1};
    struct cursor cursor = {(char *)shape, sizeof shape, false};
    cr_assert_null(cursor_shape(&cursor, 2));
}

Test(cursor, only_bytes_that_are_not_utf8_are_mended) {
    char text[] = "\xC3\xA9 \xF0\x9F\x98\x80 \xE9 \xC0\x80 \xED\xA0\x80 \xFF \xE2\x82";
    mend_utf8(text);
    cr_assert_str_eq(text, "\xC3\xA9 \xF0\x9F\x98\x80 ? \?\? \?\?\? ? \?\?");
}
