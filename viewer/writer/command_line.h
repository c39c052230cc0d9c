/* A command as a trace stores it. */
#ifndef OPSUM_VIEWER_WRITER_COMMAND_LINE_H
#define OPSUM_VIEWER_WRITER_COMMAND_LINE_H

#include <stddef.h>

/* Words that end in NUL, quoted for a shell. The caller frees it. */
char *command_line_quote(const char *words, size_t size);

#endif
