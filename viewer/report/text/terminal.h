/* Text for people, on standard output. Every function makes its text harmless to a terminal, and
 * wraps it at TERMINAL_COLUMNS, only between words: a longer word overflows. Colour is used only on
 * a terminal, and never under NO_COLOR. One thread at a time. */
#ifndef OPSUM_VIEWER_REPORT_TEXT_TERMINAL_H
#define OPSUM_VIEWER_REPORT_TEXT_TERMINAL_H

#include "viewer/util/text.h"

enum { TERMINAL_COLUMNS = 100 };

enum style { STYLE_PLAIN, STYLE_BOLD, STYLE_FAINT, STYLE_GOOD, STYLE_WARNING, STYLE_BAD };

/* Makes one word of a path or a uid that may hold spaces, for a paragraph, a heading or a field.
 * The caller frees it. */
char *terminal_unbroken(const char *text);

/* One paragraph. Leading spaces indent it, and its further lines hang two columns deeper. */
void print_line(enum style style, const char *format, ...) __attribute__((format(printf, 2, 3)));
/* An empty line, then a bold one. */
void print_heading(const char *format, ...) __attribute__((format(printf, 1, 2)));
/* An indented label of up to 12 columns, and its value. */
void print_field(const char *label, const char *format, ...) __attribute__((format(printf, 2, 3)));
/* An indented shell line whose words are quoted already. It wraps with backslashes. */
void print_command(const char *format, ...) __attribute__((format(printf, 1, 2)));

#endif
