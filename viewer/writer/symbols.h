/* Gives the frames of a native stack their names. One thread at a time. */
#ifndef OPSUM_VIEWER_WRITER_SYMBOLS_H
#define OPSUM_VIEWER_WRITER_SYMBOLS_H

/* Turns each line "ADDRESS PATH" into "function (library+0xADDRESS)". The caller frees it. */
char *symbols_name_stack(const char *frames);

#endif
