#include "viewer/writer/command_line.h"

#include "core/memory.h"
#include "core/utf8.h"
#include "viewer/util/text.h"

#include <stdlib.h>
#include <string.h>

char *command_line_quote(const char *words, size_t size) {
    char *line = copy_text("");
    for (size_t at = 0; at < size; at += strnlen(words + at, size - at) + 1) {
        char *word = format_text("%.*s", (int)strnlen(words + at, size - at), words + at);
        char *quoted = shell_word(word);
        char *longer = format_text("%s%s%s", line, at ? " " : "", quoted);
        free(line);
        free(quoted);
        free(word);
        line = longer;
    }
    mend_utf8(line);
    return line;
}
