#include "shim/support/table.h"

#include <criterion/criterion.h>
#include <stdlib.h>

Test(table, agrees_with_an_array_through_additions_and_removals) {
    enum { KEYS = 300 };
    int64_t expected[KEYS] = {0};
    int64_t count = 0;
    struct table table = {0};
    unsigned seed = 1;
    for (int64_t turn = 1; turn <= 20000; turn++) {
        int key = rand_r(&seed) % KEYS;
        count -= expected[key] != 0;
        expected[key] = rand_r(&seed) % 2 ? turn : 0;
        count += expected[key] != 0;
        if (expected[key]) {
            table_get(&table, (uint64_t)key)->number = turn;
        } else {
            table_remove(&table, (uint64_t)key);
        }
        for (key = 0; turn % 100 == 0 && key < KEYS; key++) {
            const struct table_entry *entry = table_find(&table, (uint64_t)key);
            cr_assert_eq(entry ? entry->number : 0, expected[key]);
        }
    }
    cr_assert_eq(table.count, count);
    table_clear(&table);
}
