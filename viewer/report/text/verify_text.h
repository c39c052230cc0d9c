/* The document of `opsum verify`, for people. One thread at a time. */
#ifndef OPSUM_VIEWER_REPORT_TEXT_VERIFY_TEXT_H
#define OPSUM_VIEWER_REPORT_TEXT_VERIFY_TEXT_H

#include <jansson.h>

void verify_text_print(const json_t *document);

#endif
