#include "viewer/util/text.h"

#include "core/memory.h"
#include "core/utf8.h"

#include <inttypes.h>
#include <stdarg.h>
#include <stdio.h>
#include <string.h>

bool text_starts_with(const char *text, const char *prefix) {
    return strncmp(text, prefix, strlen(prefix)) == 0;
}

int text_printable_length(const char *text) {
    const unsigned char *at = (const unsigned char *)text;
    int length = utf8_length(text);
    bool control = at[0] < ' ' || at[0] == 0x7F || (length == 2 && at[0] == 0xC2 && at[1] < 0xA0);
    bool turns = length == 3 && at[0] == 0xE2 &&
                 ((at[1] == 0x80 && at[2] >= 0xA8 && at[2] <= 0xAE) ||
                  (at[1] == 0x81 && at[2] >= 0xA6 && at[2] <= 0xA9));
    return control || turns ? 0 : length;
}

char *shell_word(const char *text) {
    static const char plain[] =
        "abcdefghijklmnopqrstuvwxyzABCDEFGHIJKLMNOPQRSTUVWXYZ0123456789_-+=%@:,./";
    if (*text && !text[strspn(text, plain)]) {
        return copy_text(text);
    }
    char *word = allocate((int64_t)strlen(text) * 9 + 3, 1);
    char *end = stpcpy(word, "'");
    while (*text) {
        int length = text_printable_length(text);
        if (length == 0) {
            end += sprintf(end, "'$'\\%03o''", (unsigned char)*text++);
        } else {
            end = *text == '\'' ? stpcpy(end, "'\\''") : mempcpy(end, text, length);
            text += length;
        }
    }
    *end = '\'';
    return word;
}

struct short_text count_text(int64_t count) {
    char digits[24];
    int length = snprintf(digits, sizeof digits, "%" PRId64, count);
    struct short_text result = {""};
    char *end = result.text;
    for (int i = 0; i < length; i++) {
        if (i > 0 && digits[i - 1] != '-' && (length - i) % 3 == 0) {
            *end++ = ',';
        }
        *end++ = digits[i];
    }
    return result;
}

struct short_text size_text(int64_t bytes) {
    static const char *const units[] = {"B", "KiB", "MiB", "GiB", "TiB", "PiB", "EiB"};
    double size = (double)bytes;
    int unit = 0;
    for (; size >= 1024 && unit + 1 < COUNT_OF(units); unit++) {
        size /= 1024;
    }
    struct short_text result;
    snprintf(result.text, sizeof result.text, "%.*f %s", unit > 0 ? 1 : 0, size, units[unit]);
    return result;
}

const char *plural(int64_t count) { return count == 1 ? "" : "s"; }

struct phrase phrase(const char *format, ...) {
    struct phrase result;
    va_list arguments;
    va_start(arguments, format);
    if (vsnprintf(result.text, sizeof result.text, format, arguments) >= (int)sizeof result.text) {
        memcpy(result.text + sizeof result.text - 4, "...", 4);
    }
    va_end(arguments);
    return result;
}
