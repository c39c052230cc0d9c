/* Prints the documents of `show` for people. One thread at a time. */
#ifndef OPSUM_VIEWER_REPORT_TEXT_SHOW_TEXT_H
#define OPSUM_VIEWER_REPORT_TEXT_SHOW_TEXT_H

#include <jansson.h>

void show_text_print(const json_t *document);

#endif
