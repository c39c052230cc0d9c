/* Text from a job may hold any bytes, and SQLite and JSON want UTF-8. Safe on any thread. */
#ifndef OPSUM_CORE_UTF8_H
#define OPSUM_CORE_UTF8_H

/* The length of the character at `text`, or 0 if the bytes are not one. */
int utf8_length(const char *text);
/* Each byte that is not UTF-8 becomes '?'. */
void mend_utf8(char *text);

#endif
