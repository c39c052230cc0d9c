#include "viewer/writer/record_options.h"

#include "core/error.h"
#include "core/utf8.h"
#include "store/ingest.h"
#include "viewer/util/text.h"

#include <ctype.h>
#include <errno.h>
#include <inttypes.h>
#include <stdlib.h>
#include <string.h>

enum flag {
    FLAG_FORCE = 256,
    FLAG_PRECISION,
    FLAG_HASH,
    FLAG_STEPS,
    FLAG_ONLY,
    FLAG_SKIP,
    FLAG_INPUTS,
    FLAG_INNER,
    FLAG_STACKS,
    FLAG_CAPTURE,
    FLAG_CAPTURE_LIMIT,
    FLAG_VERIFY,
    FLAG_MAX_SIZE,
    FLAG_STEP_AT,
    FLAG_BATCH,
    FLAG_DETAIL,
    FLAG_KEEP_STEPS,
    FLAG_CAPTURE_NAN,
    FLAG_AGAINST,
    FLAG_STOP,
    FLAG_LOG_FOLDER,
};

enum { SMALLEST_TRACE = 128 << 10 };

const struct option record_flags[] = {
    {"output", required_argument, NULL, 'o'},
    {"force", no_argument, NULL, FLAG_FORCE},
    {"precision", required_argument, NULL, FLAG_PRECISION},
    {"hash", required_argument, NULL, FLAG_HASH},
    {"steps", required_argument, NULL, FLAG_STEPS},
    {"only", required_argument, NULL, FLAG_ONLY},
    {"skip", required_argument, NULL, FLAG_SKIP},
    {"inputs", required_argument, NULL, FLAG_INPUTS},
    {"inner", no_argument, NULL, FLAG_INNER},
    {"stacks", no_argument, NULL, FLAG_STACKS},
    {"capture", required_argument, NULL, FLAG_CAPTURE},
    {"capture-limit", required_argument, NULL, FLAG_CAPTURE_LIMIT},
    {"verify", optional_argument, NULL, FLAG_VERIFY},
    {"max-size", required_argument, NULL, FLAG_MAX_SIZE},
    {"step-at", required_argument, NULL, FLAG_STEP_AT},
    {"batch", required_argument, NULL, FLAG_BATCH},
    {"detail", required_argument, NULL, FLAG_DETAIL},
    {"keep-steps", required_argument, NULL, FLAG_KEEP_STEPS},
    {"capture-nan", no_argument, NULL, FLAG_CAPTURE_NAN},
    {"against", required_argument, NULL, FLAG_AGAINST},
    {"stop", no_argument, NULL, FLAG_STOP},
    {"log-folder", required_argument, NULL, FLAG_LOG_FOLDER},
    /* These abbreviations would otherwise be ambiguous. They have no variables. */
    {"step", required_argument, NULL, FLAG_STEPS},
    {"ste", required_argument, NULL, FLAG_STEPS},
    {"capture-", required_argument, NULL, FLAG_CAPTURE_LIMIT},
    {0},
};

/* Each parser returns NULL, or what it would have accepted. */

static bool take_number(const char **text, int64_t *number) {
    char *end = NULL;
    errno = 0;
    bool is_digit = isdigit((unsigned char)**text);
    *number = strtoll(*text, &end, 10);
    *text = end;
    return is_digit && errno == 0;
}

static bool take_word(const char **text, const char *word) {
    if (!text_starts_with(*text, word)) {
        return false;
    }
    *text += strlen(word);
    return true;
}

/* The position of `text` among the words, in any case, or -1. */
static int choice(const char *text, const char *const *words) {
    for (int i = 0; words[i]; i++) {
        if (strcasecmp(text, words[i]) == 0) {
            return i;
        }
    }
    return -1;
}

/* A flag has no text, and means "on". */
static const char *parse_switch(const char *text, uint8_t *on) {
    if (!text || choice(text, (const char *[]){"1", "true", "yes", "on", NULL}) >= 0) {
        *on = true;
    } else if (choice(text, (const char *[]){"0", "false", "no", "off", NULL}) >= 0) {
        *on = false;
    } else {
        return "1 or 0";
    }
    return NULL;
}

static const char *parse_precision(const char *text, struct digest_options *digest) {
    if (strcmp(text, "exact") == 0) {
        digest->rounding = ROUND_EXACT;
        digest->digits = 0;
        return NULL;
    }
    bool is_bits = take_word(&text, "bits=");
    if (!is_bits) {
        take_word(&text, "decimals=");
    }
    int64_t least = is_bits ? 1 : 0;
    int64_t most = is_bits ? 51 : 15;
    int64_t digits = 0;
    if (!take_number(&text, &digits) || *text || digits < least || digits > most) {
        return "exact, decimals=N (0 to 15) or bits=N (1 to 51)";
    }
    digest->rounding = is_bits ? ROUND_BITS : ROUND_DECIMALS;
    digest->digits = (int)digits;
    return NULL;
}

/* Merges it with the ranges that it touches. False if there are too many. */
static bool add_range(struct step_ranges *ranges, int64_t first, int64_t last) {
    struct step_ranges merged = {0};
    int64_t i = 0;
    for (; i < ranges->count && ranges->items[i].last < first - 1; i++) {
        merged.items[merged.count++] = ranges->items[i];
    }
    for (; i < ranges->count && ranges->items[i].first - 1 <= last; i++) {
        first = ranges->items[i].first < first ? ranges->items[i].first : first;
        last = ranges->items[i].last > last ? ranges->items[i].last : last;
    }
    if (merged.count + 1 + ranges->count - i > MAX_STEP_RANGES) {
        return false;
    }
    merged.items[merged.count].first = first;
    merged.items[merged.count++].last = last;
    for (; i < ranges->count; i++) {
        merged.items[merged.count++] = ranges->items[i];
    }
    *ranges = merged;
    return true;
}

static const char *parse_steps(const char *text, struct step_ranges *ranges) {
    bool valid = true;
    ranges->count = 0;
    do {
        int64_t first = 0;
        valid = take_number(&text, &first);
        int64_t last = first;
        if (valid && take_word(&text, "-")) {
            last = INT64_MAX;
            valid = !*text || *text == ',' || take_number(&text, &last);
        }
        valid = valid && first <= last && add_range(ranges, first, last);
    } while (valid && take_word(&text, ","));
    return valid && !*text ? NULL : "up to 256 steps and rising ranges, as in 3 or 3,7-9,100-";
}

static bool parse_count(const char *text, int64_t *count) {
    return take_number(&text, count) && !*text && *count > 0;
}

static const char *parse_size(const char *text, int64_t smallest, int64_t *size) {
    static const char units[] = "KMGT";
    char *end = NULL;
    double number = isdigit((unsigned char)*text) ? strtod(text, &end) : -1;
    const char *rest = end ? end + strspn(end, " ") : "";
    const char *unit = *rest ? strchr(units, toupper((unsigned char)*rest)) : NULL;
    if (unit) {
        number *= (double)(INT64_C(1) << 10 * (unit - units + 1));
        rest++;
        if (tolower((unsigned char)*rest) == 'i') {
            rest++;
        }
    }
    if (number < (double)smallest || number > 0x1p62 ||
        choice(rest, (const char *[]){"", "b", 0}) < 0) {
        return smallest ? "a size of 128K or more, as in 500M or 2G" : "a size, as in 500M or 2G";
    }
    *size = (int64_t)number;
    return NULL;
}

static const char *parse_glob(const char *text, struct globs *globs) {
    char *end = globs->text;
    while (*end) {
        end += strlen(end) + 1;
    }
    if (!*text || end + strlen(text) + 2 > globs->text + GLOBS_BYTES) {
        return "a pattern such as 'aten::conv*', and under 4000 characters in all";
    }
    memcpy(end, text, strlen(text) + 1);
    return NULL;
}

static const char *parse_verify(const char *text, enum check_depth *depth) {
    uint8_t on = false;
    if (text && strcasecmp(text, "all") == 0) {
        *depth = CHECK_ALL;
    } else if (text && strcasecmp(text, "sample") == 0) {
        *depth = CHECK_SAMPLE;
    } else if (parse_switch(text, &on) == NULL) {
        *depth = on ? CHECK_SAMPLE : CHECK_NONE;
    } else {
        return "sample or all";
    }
    return NULL;
}

static const char *parse(struct record_request *request, int flag, const char *text) {
    struct record_options *options = &request->options;
    int found = 0;
    switch (flag) {
    case FLAG_FORCE:
        return parse_switch(text, &request->force);
    case FLAG_PRECISION:
        return parse_precision(text, &options->digest);
    case FLAG_HASH:
        found = choice(text, (const char *[]){"md5-tree", "md5", 0});
        options->digest.hash = found == 1 ? HASH_MD5 : HASH_MD5_TREE;
        return found < 0 ? "md5-tree or md5" : NULL;
    case FLAG_STEPS:
        return parse_steps(text, &options->steps);
    case FLAG_STEP_AT:
        found = choice(text, (const char *[]){"optimizer", "forward", 0});
        options->step_at_forward = found == 1;
        return found < 0 ? "optimizer or forward" : NULL;
    case FLAG_BATCH:
        return parse_count(text, &options->batch) ? NULL
                                                  : "the number of rows in a batch, as in 32";
    case FLAG_DETAIL:
        found = choice(text, (const char *[]){"ops", "steps", 0});
        options->only_steps = found == 1;
        return found < 0 ? "ops or steps" : NULL;
    case FLAG_KEEP_STEPS:
        return parse_count(text, &options->keep_steps) ? NULL : "a number of 1 or more, as in 5";
    case FLAG_CAPTURE_NAN:
        return parse_switch(text, &options->capture_nan);
    case FLAG_AGAINST:
        request->against = text;
        options->against = true;
        return *text ? NULL : "a trace, or a folder of one run's traces";
    case FLAG_STOP:
        return parse_switch(text, &options->stop);
    case FLAG_LOG_FOLDER:
        request->log_folder = text;
        return *text ? NULL : "a folder on this host's own disk";
    case FLAG_ONLY:
        return parse_glob(text, &options->only);
    case FLAG_SKIP:
        return parse_glob(text, &options->skip);
    case FLAG_CAPTURE:
        return parse_glob(text, &options->capture);
    case FLAG_INPUTS:
        found = choice(text, (const char *[]){"new", "all", "touched", 0});
        options->all_inputs = found == 1;
        options->touched_inputs = found == 2;
        return found < 0 ? "touched, new or all" : NULL;
    case FLAG_INNER:
        return parse_switch(text, &options->inner);
    case FLAG_STACKS:
        return parse_switch(text, &options->stacks);
    case FLAG_CAPTURE_LIMIT:
        return parse_size(text, 0, &options->capture_limit);
    case FLAG_VERIFY:
        return parse_verify(text, &options->verify);
    case FLAG_MAX_SIZE:
        return parse_size(text, SMALLEST_TRACE, &options->max_size);
    default:
        request->output = text;
        return *text ? NULL : "a file name, as in run.db";
    }
}

static const struct option *find_option(int flag) {
    const struct option *option = record_flags;
    while (option->name && option->val != flag) {
        option++;
    }
    return option;
}

bool record_request_set(struct record_request *request, int flag, const char *value) {
    const struct option *option = find_option(flag);
    const char *accepted = parse(request, flag, value);
    return !accepted || FAIL("--%s cannot be '%.200s'; give %s", option->name, value, accepted);
}

bool record_option_accepts(const struct option *option, const char *value) {
    struct record_request scratch = {0};
    return parse(&scratch, option->val, value) == NULL;
}

static bool apply_variable(struct record_request *request, const struct option *option) {
    char *name = format_text("OPSUM_%s", option->name);
    for (char *at = name; *at; at++) {
        *at = (char)(*at == '-' ? '_' : toupper((unsigned char)*at));
    }
    const char *value = getenv(name);
    const char *accepted = NULL;
    if (option->val == FLAG_ONLY || option->val == FLAG_SKIP || option->val == FLAG_CAPTURE) {
        char *list = copy_text(value);
        for (char *rest = list, *glob; !accepted && (glob = strsep(&rest, ",\n"));) {
            accepted = *glob ? parse(request, option->val, glob) : NULL;
        }
        free(list);
    } else if (value && *value) {
        accepted = parse(request, option->val, value);
    }
    if (accepted) {
        print_error("%s cannot be '%.200s'; give %s", name, value, accepted);
    }
    free(name);
    return !accepted;
}

bool record_request_init(struct record_request *request) {
    *request = (struct record_request){
        .output = "run.db",
        .options = {.steps = {1, {{0, INT64_MAX}}}, .capture_limit = INT64_C(1) << 30}};
    for (const struct option *option = record_flags; option->name; option++) {
        bool is_abbreviation = option != find_option(option->val);
        if (!is_abbreviation && !apply_variable(request, option)) {
            return false;
        }
    }
    return true;
}

bool record_request_check(const struct record_request *request) {
    const struct record_options *options = &request->options;
    if (options->stop && !options->against) {
        return FAIL("--stop needs a run to compare with; add --against RUN");
    }
    bool needs_ops = options->capture_nan || options->capture.text[0] || options->verify ||
                     options->only.text[0] || options->skip.text[0];
    return !(options->only_steps && needs_ops) ||
           FAIL("--detail steps records no ops, so it cannot capture, verify or choose them; leave "
                "it out, and keep the trace small with --keep-steps");
}

/* Takes `value`. An option that was not given has no row. */
static void store_owned(struct store *store, const char *key, char *value) {
    if (value) {
        mend_utf8(value);
        ingest_meta(store, 0, key, value);
    }
    free(value);
}

static char *join_globs(const struct globs *globs) {
    char *list = NULL;
    for (const char *glob = globs->text; *glob; glob += strlen(glob) + 1) {
        char *longer = format_text("%s%s%s", list ? list : "", list ? "," : "", glob);
        free(list);
        list = longer;
    }
    return list;
}

/* NULL for all steps. */
static char *join_ranges(const struct step_ranges *ranges) {
    char *list = NULL;
    for (int64_t i = 0; i < ranges->count; i++) {
        int64_t first = ranges->items[i].first;
        int64_t last = ranges->items[i].last;
        if (first == 0 && last == INT64_MAX) {
            return NULL;
        }
        char *longer =
            format_text(last == INT64_MAX ? "%s%s%" PRId64 "-" : "%s%s%" PRId64 "-%" PRId64,
                        list ? list : "", list ? "," : "", first, last);
        free(list);
        list = longer;
    }
    return list;
}

void record_options_store(const struct record_options *options, struct store *store) {
    static const char *const roundings[] = {"exact", "decimals", "bits"};
    static const char *const depths[] = {NULL, "sample", "all"};
    const struct digest_options *digest = &options->digest;
    ingest_meta(store, 0, "hash", digest->hash == HASH_MD5 ? "md5" : "md5-tree");
    store_owned(store, "precision",
                format_text(digest->rounding ? "%s=%d" : "%s", roundings[digest->rounding],
                            digest->digits));
    const char *inputs = options->touched_inputs ? "touched" : "new";
    ingest_meta(store, 0, "inputs", options->all_inputs ? "all" : inputs);
    ingest_meta(store, 0, "inner", options->inner ? "1" : "0");
    ingest_meta(store, 0, "stacks", options->stacks ? "1" : "0");
    store_owned(store, "steps", join_ranges(&options->steps));
    if (options->only_steps) {
        ingest_meta(store, 0, "detail", "steps");
    }
    if (options->keep_steps) {
        store_owned(store, "keep_steps", format_text("%" PRId64, options->keep_steps));
    }
    if (options->capture_nan) {
        ingest_meta(store, 0, "capture_nan", "1");
    }
    if (options->step_at_forward) {
        ingest_meta(store, 0, "step_at", "forward");
    }
    if (options->batch) {
        store_owned(store, "batch", format_text("%" PRId64, options->batch));
    }
    store_owned(store, "only", join_globs(&options->only));
    store_owned(store, "skip", join_globs(&options->skip));
    store_owned(store, "capture", join_globs(&options->capture));
    store_owned(store, "verify", copy_text(depths[options->verify]));
    store_owned(store, "capture_limit", format_text("%" PRId64, options->capture_limit));
    if (options->max_size) {
        store_owned(store, "max_size", format_text("%" PRId64, options->max_size));
    }
}
