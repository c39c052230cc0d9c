#include "core/cursor.h"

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
