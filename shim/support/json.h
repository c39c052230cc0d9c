/* Writes JSON into the caller's buffer, without allocating. One thread at a time.
 *
 * `key` names a member of an object, and is NULL for an item of an array or for the whole value. */
#ifndef OPSUM_SHIM_SUPPORT_JSON_H
#define OPSUM_SHIM_SUPPORT_JSON_H

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

struct json {
    char *text;
    int64_t capacity, length;
};

/* `bracket` is '{' or '[', and for json_close its partner. */
void json_open(struct json *json, const char *key, char bracket);
void json_close(struct json *json, char bracket);
void json_text(struct json *json, const char *key, const char *value);
void json_integer(struct json *json, const char *key, int64_t value);
void json_integers(struct json *json, const char *key, const int64_t *values, int64_t count);
void json_number(struct json *json, const char *key, double value);
void json_true(struct json *json, const char *key);
/* The text, or NULL if it did not fit. */
const char *json_finish(struct json *json);

/* The same writer for adapters, which link with nothing of the shim's. A number is written so that
 * it reads back the same, with a point or an exponent, or else as "nan", "inf" or "-inf" in quotes.
 */
struct json_writer {
    void (*open)(struct json *json, const char *key, char bracket);
    void (*close)(struct json *json, char bracket);
    void (*string)(struct json *json, const char *key, const char *bytes, size_t size);
    void (*integer)(struct json *json, const char *key, int64_t value);
    void (*number)(struct json *json, const char *key, double value);
    void (*literal)(struct json *json, const char *key, const char *text);
    const char *(*finish)(struct json *json);
};

extern const struct json_writer json_functions;

#endif
