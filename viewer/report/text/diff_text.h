/* Prints the documents of `diff` and `repeat` for people. One thread at a time. */
#ifndef OPSUM_VIEWER_REPORT_TEXT_DIFF_TEXT_H
#define OPSUM_VIEWER_REPORT_TEXT_DIFF_TEXT_H

#include <jansson.h>

void diff_text_print(const json_t *document);
void diff_text_print_replicas(const json_t *document);
void diff_text_print_repetition(const json_t *document);

#endif
