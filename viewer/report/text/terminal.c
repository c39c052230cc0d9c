#include "viewer/report/text/terminal.h"

#include "core/memory.h"
#include "core/utf8.h"

#include <stdarg.h>
#include <stdbool.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

enum { LABEL_COLUMNS = 12, FIELD_INDENT = 2 + LABEL_COLUMNS + 1 };

/* U+FDD0, which Unicode leaves to a program's own use, stands for a space that ends no line. */
#define UNBROKEN_SPACE "\xEF\xB7\x90"

char *terminal_unbroken(const char *text) {
    char *word = allocate((int64_t)(strlen(text) * strlen(UNBROKEN_SPACE)) + 1, 1);
    for (char *end = word; *text; text++) {
        if (*text == ' ') {
            end = stpcpy(end, UNBROKEN_SPACE);
        } else {
            *end++ = *text;
        }
    }
    return word;
}

static char *harmless_text(const char *format, va_list arguments) {
    va_list again;
    va_copy(again, arguments);
    int size = vsnprintf(NULL, 0, format, again) + 1;
    va_end(again);
    char *text = allocate(size, 1);
    vsnprintf(text, size > 0 ? (size_t)size : 1, format, arguments);
    for (char *at = text; *at;) {
        int length = text_printable_length(at);
        if (length == 0) {
            *at = '?';
        }
        at += length;
    }
    return text;
}

#define HARMLESS_ARGUMENTS(text, format)                                                           \
    va_list arguments;                                                                             \
    va_start(arguments, format);                                                                   \
    char *text = harmless_text(format, arguments); /* NOLINT(bugprone-macro-parentheses) */        \
    va_end(arguments)

static void set_style(enum style style) {
    static const char *const codes[] = {"0", "1", "2", "1;32", "1;33", "1;31"};
    const char *no_color = getenv("NO_COLOR");
    const char *terminal = getenv("TERM");
    if (!(no_color && *no_color) && !(terminal && strcmp(terminal, "dumb") == 0) &&
        isatty(STDOUT_FILENO)) {
        printf("\033[%sm", codes[style]);
    }
}

/* How many bytes fit in `columns`. East Asian characters and emoji take two columns. */
static int fitting_length(const char *text, int columns) {
    int length = 0;
    while (text[length]) {
        bool is_wide =
            (unsigned char)text[length] >= 0xE3 && !text_starts_with(text + length, UNBROKEN_SPACE);
        columns -= is_wide ? 2 : 1;
        if (columns < 0) {
            break;
        }
        length += utf8_length(text + length);
    }
    return length;
}

/* The words that fit in `columns`, or else the first word alone: it may be a path or a uid, which
 * the user must be able to copy. */
static int line_length(const char *text, int columns) {
    int length = fitting_length(text, columns);
    if (!text[length]) {
        return length;
    }
    const char *space = memrchr(text, ' ', length + 1);
    if (space && space > text) {
        return (int)(space - text);
    }
    return length + (int)strcspn(text + length, " ");
}

static void print_piece(const char *text, int length) {
    for (const char *end = text + length; text < end;) {
        if (text_starts_with(text, UNBROKEN_SPACE)) {
            putchar(' ');
            text += strlen(UNBROKEN_SPACE);
        } else {
            putchar(*text++);
        }
    }
}

static void print_wrapped(const char *text, int column, int hanging) {
    for (;; column = hanging) {
        int length = line_length(text, TERMINAL_COLUMNS - column);
        print_piece(text, length);
        text += length + strspn(text + length, " ");
        if (!*text) {
            return;
        }
        printf("\n%*s", hanging, "");
    }
}

static void print_paragraph(enum style style, char *text) {
    int indent = (int)strspn(text, " ") % (TERMINAL_COLUMNS / 2);
    if (style != STYLE_PLAIN) {
        set_style(style);
    }
    printf("%*s", indent, "");
    print_wrapped(text + indent, indent, indent ? indent + 2 : 0);
    if (style != STYLE_PLAIN) {
        set_style(STYLE_PLAIN);
    }
    putchar('\n');
    free(text);
}

void print_line(enum style style, const char *format, ...) {
    HARMLESS_ARGUMENTS(text, format);
    print_paragraph(style, text);
}

void print_heading(const char *format, ...) {
    HARMLESS_ARGUMENTS(text, format);
    putchar('\n');
    print_paragraph(STYLE_BOLD, text);
}

void print_field(const char *label, const char *format, ...) {
    HARMLESS_ARGUMENTS(text, format);
    set_style(STYLE_FAINT);
    printf("  %-*.*s ", LABEL_COLUMNS, LABEL_COLUMNS, label);
    set_style(STYLE_PLAIN);
    print_wrapped(text, FIELD_INDENT, FIELD_INDENT);
    putchar('\n');
    free(text);
}

/* The length of a shell line's first words, with the space after them: all that fit in `limit`
 * bytes, and at least one. A backslash and a newline would not vanish inside quotes. */
static int command_line_length(const char *text, int limit) {
    int length = 0;
    bool quoted = false;
    for (int i = 0; text[limit] && text[i] && (i < limit || length == 0); i++) {
        if (text[i] == '\'') {
            quoted = !quoted;
        } else if (!quoted && text[i] == '\\' && text[i + 1]) {
            i++;
        } else if (!quoted && text[i] == ' ') {
            length = i + 1;
        }
    }
    return length > 0 ? length : (int)strlen(text);
}

void print_command(const char *format, ...) {
    enum { FIRST_INDENT = 2, LATER_INDENT = 6 };
    HARMLESS_ARGUMENTS(text, format);
    const char *rest = text;
    for (int indent = FIRST_INDENT; *rest; indent = LATER_INDENT) {
        int limit = fitting_length(rest, TERMINAL_COLUMNS - indent - 1);
        int length = command_line_length(rest, limit);
        printf("%*s%.*s%s\n", indent, "", length, rest, rest[length] ? "\\" : "");
        rest += length;
    }
    free(text);
}
