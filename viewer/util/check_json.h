/* A finished check as JSON, with the keys of the `checks` view. One thread at a time. */
#ifndef OPSUM_VIEWER_UTIL_CHECK_JSON_H
#define OPSUM_VIEWER_UTIL_CHECK_JSON_H

#include "reference/check.h"

#include <jansson.h>

/* A new reference. */
json_t *check_json_outcome(const struct call *call, const struct check *check);
/* "result0[0,1,3,4]", with ".real" or ".imag" after a complex one. The caller frees it. */
char *check_json_element_name(const struct operand *output, int64_t scalar);

#endif
