/* Text for people, on standard output. Every function makes its text harmless to a terminal, and
 * wraps it at TERMINAL_COLUMNS. Colour is used only on a terminal, and never under NO_COLOR.
 * One thread at a time. The caller frees the texts that are returned. */
#ifndef OPSUM_VIEWER_REPORT_TERMINAL_H
#define OPSUM_VIEWER_REPORT_TERMINAL_H

#include <stdint.h>

enum { TERMINAL_COLUMNS = 100 };

enum style { STYLE_PLAIN, STYLE_BOLD, STYLE_FAINT, STYLE_GOOD, STYLE_WARNING, STYLE_BAD };

/* One paragraph. Leading spaces indent it, and its further lines hang two columns deeper. */
void print_line(enum style style, const char *format, ...) __attribute__((format(printf, 2, 3)));
/* An empty line, then a bold one. */
void print_heading(const char *format, ...) __attribute__((format(printf, 1, 2)));
/* An indented label of up to 12 columns, and its value. */
void print_field(const char *label, const char *format, ...) __attribute__((format(printf, 2, 3)));
/* An indented shell line whose words are quoted already. It wraps with backslashes. */
void print_command(const char *format, ...) __attribute__((format(printf, 1, 2)));

/* One word for a shell. Control characters are written as $'\ooo', so they survive printing. */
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

#endif
