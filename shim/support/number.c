#include "shim/support/number.h"

#include "core/hints.h"

#include <errno.h>
#include <locale.h>
#include <pthread.h>
#include <stdint.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#define SIGN_BIT (UINT64_C(1) << 63)
#define INFINITY_BITS UINT64_C(0x7FF0000000000000)

enum { RECENT_COUNT = 16 };

static locale_t plain_locale;

static void create_locale(void) { plain_locale = newlocale(LC_ALL_MASK, "C", (locale_t)0); }

/* Bits are compared rather than values, and the status flags are put back, so that the job's
 * floating-point environment neither matters nor changes. */
RARE static int shortest_text(double value, uint64_t bits, char text[32]) {
#ifdef __x86_64__
    unsigned flags = __builtin_ia32_stmxcsr();
    __builtin_ia32_ldmxcsr(0x1F80);
#endif
    static pthread_once_t once = PTHREAD_ONCE_INIT;
    pthread_once(&once, create_locale);
    locale_t before = uselocale(plain_locale);
    int saved_errno = errno;
    int length = 0;
    uint64_t read_back = ~bits;
    for (int digits = 15; digits <= 17 && read_back != bits; digits++) {
        length = snprintf(text, 32, "%.*g", digits, value);
        double parsed = strtod(text, NULL);
        memcpy(&read_back, &parsed, sizeof read_back);
    }
    errno = saved_errno;
    uselocale(before);
#ifdef __x86_64__
    __builtin_ia32_ldmxcsr(flags);
#endif
    return strpbrk(text, ".e") ? length : (int)(stpcpy(text + length, ".0") - text);
}

int format_double(double value, char text[32]) {
    /* An optimizer passes the same few scalars for every parameter. */
    static _Thread_local struct {
        uint64_t bits;
        char text[32];
        int length;
    } recent[RECENT_COUNT];
    uint64_t bits;
    memcpy(&bits, &value, sizeof bits);
    if ((bits & ~SIGN_BIT) >= INFINITY_BITS) {
        const char *infinity = bits & SIGN_BIT ? "\"-inf\"" : "\"inf\"";
        return (int)(stpcpy(text, (bits & ~SIGN_BIT) > INFINITY_BITS ? "\"nan\"" : infinity) -
                     text);
    }
    static _Thread_local unsigned added_count;
    __typeof__(&recent[0]) slot = recent;
    while (slot < recent + RECENT_COUNT && (slot->bits != bits || !slot->length)) {
        slot++;
    }
    if (slot == recent + RECENT_COUNT) {
        slot = &recent[added_count++ % RECENT_COUNT];
        slot->bits = bits;
        slot->length = shortest_text(value, bits, slot->text);
    }
    memcpy(text, slot->text, sizeof slot->text);
    return slot->length;
}
