#include "shim/support/json.h"

#include "shim/support/number.h"

#include <stdio.h>
#include <string.h>

static void put(struct json *json, char letter) {
    if (json->length < json->capacity) {
        json->text[json->length++] = letter;
    }
}

static void put_all(struct json *json, const char *text) {
    for (; *text; text++) {
        put(json, *text);
    }
}

static void put_quoted(struct json *json, const char *text, size_t size) {
    put(json, '"');
    for (const char *end = text + size; text < end; text++) {
        if (*text == '"' || *text == '\\' || (uint8_t)*text < ' ') {
            char escape[8];
            snprintf(escape, sizeof escape, "\\u%04x", (uint8_t)*text);
            put_all(json, escape);
        } else {
            put(json, *text);
        }
    }
    put(json, '"');
}

static void start_value(struct json *json, const char *key) {
    if (json->length > 0 && json->text[json->length - 1] != '{' &&
        json->text[json->length - 1] != '[') {
        put(json, ',');
    }
    if (key) {
        put_quoted(json, key, strlen(key));
        put(json, ':');
    }
}

void json_open(struct json *json, const char *key, char bracket) {
    start_value(json, key);
    put(json, bracket);
}

void json_close(struct json *json, char bracket) { put(json, bracket); }

static void json_string(struct json *json, const char *key, const char *bytes, size_t size) {
    start_value(json, key);
    put_quoted(json, bytes, size);
}

static void json_literal(struct json *json, const char *key, const char *text) {
    start_value(json, key);
    put_all(json, text);
}

void json_text(struct json *json, const char *key, const char *value) {
    json_string(json, key, value, strlen(value));
}

/* Most ops have several integers, and snprintf would be most of their cost. */
void json_integer(struct json *json, const char *key, int64_t value) {
    char text[24] = "";
    char *start = text + sizeof text - 1;
    uint64_t rest = value < 0 ? 0 - (uint64_t)value : (uint64_t)value;
    do {
        *--start = (char)('0' + rest % 10);
        rest /= 10;
    } while (rest > 0);
    if (value < 0) {
        *--start = '-';
    }
    json_literal(json, key, start);
}

void json_integers(struct json *json, const char *key, const int64_t *values, int64_t count) {
    json_open(json, key, '[');
    for (int64_t i = 0; i < count; i++) {
        json_integer(json, NULL, values[i]);
    }
    json_close(json, ']');
}

void json_number(struct json *json, const char *key, double value) {
    char text[33];
    text[format_double(value, text)] = '\0';
    json_literal(json, key, text);
}

void json_true(struct json *json, const char *key) { json_literal(json, key, "true"); }

const char *json_finish(struct json *json) {
    if (json->length >= json->capacity) {
        return NULL;
    }
    json->text[json->length] = '\0';
    return json->text;
}

const struct json_writer json_functions = {json_open,   json_close,   json_string, json_integer,
                                           json_number, json_literal, json_finish};
