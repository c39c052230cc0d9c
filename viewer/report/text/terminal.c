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

static char *harmless_text(const char *format, va_list arguments) {
    va_list again;
    va_copy(again, arguments);
    int size = vsnprintf(NULL, 0, format, again) + 1;
    va_end(again);
    char *text = allocate(size, 1);
    vsnprintf(text, size > 0 ? (size_t)size : 1, format, arguments);
    for (char *at = text; *at;) {
        int length = printable_length(at);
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
    const char *refusal = getenv("NO_COLOR");
    const char *terminal = getenv("TERM");
    if (!(refusal && *refusal) && !(terminal && strcmp(terminal, "dumb") == 0) &&
        isatty(STDOUT_FILENO)) {
        printf("\033[%sm", codes[style]);
    }
}

/* How many bytes fit in `columns`. East Asian characters and emoji take two columns. */
static int fitting_length(const char *text, int columns) {
    int length = 0;
    while (text[length] && (columns -= (unsigned char)text[length] >= 0xE3 ? 2 : 1) >= 0) {
        length += utf8_length(text + length);
    }
    return length;
}

static void print_wrapped(const char *text, int column, int hanging) {
    for (;; column = hanging) {
        int length = fitting_length(text, TERMINAL_COLUMNS - column);
        const char *space = text[length] ? memrchr(text, ' ', length + 1) : NULL;
        if (space && space > text) {
            length = (int)(space - text);
        }
        fwrite(text, 1, length, stdout);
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

/* Where a shell line may be broken, at or before `limit`; 0 for nowhere. A space is best. Failing
 * that, a backslash and a newline vanish anywhere outside quotes. */
static int command_break(const char *text, int limit) {
    int space = 0;
    int anywhere = 0;
    bool quoted = false;
    for (int i = 0; text[i] && (i <= limit || !anywhere); i += utf8_length(text + i)) {
        if (!quoted && i > 0 && text[i - 1] != '$' && text[i - 1] != '\\') {
            anywhere = i;
            space = text[i - 1] == ' ' ? i : space;
        }
        quoted ^= text[i] == '\'' && (quoted || i == 0 || text[i - 1] != '\\');
    }
    return space ? space : anywhere;
}

void print_command(const char *format, ...) {
    HARMLESS_ARGUMENTS(text, format);
    const char *rest = text;
    for (int indent = 2; *rest;) {
        int limit = fitting_length(rest, TERMINAL_COLUMNS - indent - 1);
        int length = rest[limit] ? command_break(rest, limit) : 0;
        length = length ? length : (int)strlen(rest);
        printf("%*s%.*s%s\n", indent, "", length, rest, rest[length] ? "\\" : "");
        indent = rest[length - 1] == ' ' ? 6 : 0;
        rest += length;
    }
    free(text);
}
