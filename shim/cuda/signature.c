#include "shim/cuda/signature.h"

#include "shim/support/table.h"

#include <pthread.h>
#include <stdlib.h>
#include <string.h>

/* From the static libsupc++, where it is plain C. Loading a libstdc++ could displace the job's. */
char *__cxa_demangle(const char *symbol, char *buffer, size_t *length, int *status);

static const struct {
    const char *name;
    enum dtype dtype;
} types[] = {
    {"float", DTYPE_FLOAT32},
    {"double", DTYPE_FLOAT64},
    {"__half", DTYPE_FLOAT16},
    {"c10::Half", DTYPE_FLOAT16},
    {"__nv_bfloat16", DTYPE_BFLOAT16},
    {"c10::BFloat16", DTYPE_BFLOAT16},
    {"__nv_fp8_e4m3", DTYPE_FLOAT8_E4M3FN},
    {"__nv_fp8_e5m2", DTYPE_FLOAT8_E5M2},
    {"bool", DTYPE_BOOL},
    {"char", DTYPE_INT8},
    {"signed char", DTYPE_INT8},
    {"unsigned char", DTYPE_UINT8},
    {"short", DTYPE_INT16},
    {"unsigned short", DTYPE_UINT16},
    {"int", DTYPE_INT32},
    {"unsigned int", DTYPE_UINT32},
    {"long", DTYPE_INT64},
    {"long long", DTYPE_INT64},
    {"unsigned long", DTYPE_UINT64},
    {"unsigned long long", DTYPE_UINT64},
    {"float2", DTYPE_FLOAT32},
    {"float4", DTYPE_FLOAT32},
    {"double2", DTYPE_FLOAT64},
    {"__half2", DTYPE_FLOAT16},
    {"__nv_bfloat162", DTYPE_BFLOAT16},
};

static bool drop_suffix(const char *text, size_t *length, const char *suffix) {
    size_t size = strlen(suffix);
    bool found = *length >= size && memcmp(text + *length - size, suffix, size) == 0;
    if (found) {
        *length -= size;
    }
    return found;
}

static struct parameter parse_parameter(const char *text, size_t length) {
    struct parameter parameter = {.dtype = DTYPE_UNKNOWN};
    parameter.is_pointer = drop_suffix(text, &length, "*");
    drop_suffix(text, &length, " volatile");
    parameter.is_const = drop_suffix(text, &length, " const");
    for (size_t i = 0; i < sizeof types / sizeof *types; i++) {
        if (strlen(types[i].name) == length && memcmp(types[i].name, text, length) == 0) {
            parameter.dtype = types[i].dtype;
        }
    }
    return parameter;
}

/* How much deeper in brackets the text is after `character`. */
static int nesting(char character) {
    if (character == '(' || character == '<' || character == '{') {
        return 1;
    }
    return character == ')' || character == '>' || character == '}' ? -1 : 0;
}

/* The last `wanted` before `end` that is outside all brackets, or that opens the last pair. */
static const char *find_back(const char *start, const char *end, char wanted) {
    for (int depth = 0; end-- > start;) {
        depth -= nesting(*end);
        if (depth == 0 && *end == wanted) {
            return end;
        }
    }
    return NULL;
}

static void parse_parameters(struct signature *signature, const char *start, const char *end) {
    int depth = 0;
    for (const char *next = start; start < end; next++) {
        if (next == end || (depth == 0 && *next == ',')) {
            if (signature->parameter_count < SIGNATURE_MAX_PARAMETERS) {
                signature->parameters[signature->parameter_count] =
                    parse_parameter(start, (size_t)(next - start));
            }
            signature->parameter_count++;
            start = next + (next < end ? strlen(", ") : 0);
        }
        depth += nesting(*next);
    }
}

/* "void space::name<float, 3>(float const*, int)" */
static char *parse(struct signature *signature) {
    const char *text = signature->full, *end = text + strlen(text);
    const char *parameters = end > text && end[-1] == ')' ? find_back(text, end, '(') : NULL;
    if (!parameters || parameters == text) {
        return strdup(text);
    }
    parse_parameters(signature, parameters + 1, end - 1);
    const char *arguments = parameters[-1] == '>' ? find_back(text, parameters, '<') : NULL;
    end = arguments ? arguments : parameters;
    const char *space = find_back(text, end, ' ');
    if (space) {
        text = space + 1;
    }
    return strndup(text, (size_t)(end - text));
}

static struct signature *make_signature(const char *symbol) {
    struct signature *signature = calloc(1, sizeof *signature);
    if (!signature) {
        return NULL;
    }
    /* It would take a C kernel named "f" for the type float. */
    char *full = strncmp(symbol, "_Z", 2) == 0 ? __cxa_demangle(symbol, NULL, NULL, NULL) : NULL;
    signature->full = full;
    signature->name = full ? parse(signature) : strdup(symbol);
    if (!signature->name) {
        free(full);
        free(signature);
        return NULL;
    }
    return signature;
}

const struct signature *signature_of(const char *symbol) {
    static const struct signature nameless = {.name = "kernel"};
    static pthread_mutex_t lock = PTHREAD_MUTEX_INITIALIZER;
    static struct table known;
    if (!symbol || !symbol[0]) {
        return &nameless;
    }
    uint64_t key = hash_text(0, symbol);
    pthread_mutex_lock(&lock);
    struct table_entry *entry = table_get(&known, key);
    if (entry && !entry->pointer) {
        entry->pointer = make_signature(symbol);
    }
    const struct signature *signature = entry ? entry->pointer : NULL;
    pthread_mutex_unlock(&lock);
    return signature ? signature : &nameless;
}
