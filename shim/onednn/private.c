#include "shim/onednn/private.h"

#include <limits.h>

/* A node of libstdc++'s std::map<int, quant_entry_t>. */
struct entry {
    int colour;
    const struct entry *parent, *left, *right;
    int argument;
    _Alignas(int64_t) bool is_initialised;
    int mask, data_type, group_count;
    onednn_dims groups;
};

/* quant_entries_t, with the head of its map. */
struct entries {
    const void *methods;
    bool is_initialised;
    _Alignas(int64_t) char comparison;
    _Alignas(int64_t) int colour;
    const struct entry *root, *first, *last;
    size_t count;
    int default_data_type;
};

/* The start of dnnl_primitive_attr, from 3.8 on. */
struct attributes {
    bool is_initialised;
    struct entries scales, zero_points;
};

/* The members of sum_pd_t just before its destination's layout: a count and a std::vector. */
struct sum_members {
    int count;
    const float *begin, *end, *capacity;
};

static bool is_known_since(const struct onednn *library, int first_minor) {
    const struct onednn_version *version = &library->version;
    return version->major == 3 && version->minor >= first_minor &&
           version->minor <= LAST_KNOWN_MINOR;
}

/* The head's colour is 0. Where it lies, another C++ library has a pointer. */
static bool is_filled_map(const struct entries *entries) {
    enum { MOST_ENTRIES = 4096 };
    return entries->colour == 0 && entries->root && entries->first && entries->last &&
           entries->count > 0 && entries->count <= MOST_ENTRIES;
}

bool private_quantisation(const struct onednn *library, const void *attributes,
                          enum quantisation_kind kind, int argument, struct quantisation *found) {
    if (!is_known_since(library, 8)) {
        return false;
    }
    const struct attributes *members = attributes;
    const struct entries *entries = kind == SCALES ? &members->scales : &members->zero_points;
    const struct entry *entry = is_filled_map(entries) ? entries->root : NULL;
    while (entry && entry->argument != argument) {
        entry = argument < entry->argument ? entry->left : entry->right;
    }
    if (!entry || entry->mask == INT_MIN || entry->group_count < 0 ||
        entry->group_count > ONEDNN_MAX_DIMS) {
        return false;
    }
    *found = (struct quantisation){entry->mask, entry->group_count, entry->groups};
    return true;
}

const float *private_sum_scales(const struct onednn *library, const void *descriptor, int count) {
    const struct sum_members *destination = NULL;
    if (is_known_since(library, 0)) {
        library->call.query(descriptor, QUERY_ARGUMENT_LAYOUT, ARG_DST, &destination);
    }
    if (!destination) {
        return NULL;
    }
    const struct sum_members *members = destination - 1;
    bool fits = members->count == count && members->end - members->begin == count &&
                members->capacity >= members->end;
    return fits ? members->begin : NULL;
}

/* It ends the layout, whose size depends on how the library was built. */
const struct onednn_extra *private_extra(const struct onednn *library, const void *layout) {
    enum { BYTES_BEFORE_3_7 = 24, BYTES = 128 };
    size_t size = 0;
    if (!is_known_since(library, 5) || !library->call.layout_blob ||
        library->call.layout_blob(NULL, &size, layout) != ONEDNN_SUCCESS || size < BYTES) {
        return NULL;
    }
    size -= library->version.minor < 7 ? BYTES_BEFORE_3_7 : BYTES;
    return (const struct onednn_extra *)((const char *)layout + size);
}
