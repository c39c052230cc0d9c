/* Small pieces of text, which print nothing. Safe on any thread. */
#ifndef OPSUM_VIEWER_UTIL_TEXT_H
#define OPSUM_VIEWER_UTIL_TEXT_H

#include <stdbool.h>
#include <stdint.h>

bool text_starts_with(const char *text, const char *prefix);

/* The length of the character at `text`, or 0 for a control, a direction override or a bad byte. */
int text_printable_length(const char *text);

/* One word for a shell. Control characters are written as $'\ooo', so they survive printing.
 * The caller frees it. */
char *shell_word(const char *text);

/* For use within one expression: printf("%s", count_text(n).text). */
struct short_text {
    char text[32];
};
/* "1,234,567" */
struct short_text count_text(int64_t count);
/* "1.5 MiB" */
struct short_text size_text(int64_t bytes);
/* "" for 1, and otherwise "s". */
const char *plural(int64_t count);

/* Text that is cut short rather than allocated, for use within one expression. */
struct phrase {
    char text[600];
};

struct phrase phrase(const char *format, ...) __attribute__((format(printf, 1, 2)));

#endif
