#include "viewer/cli/command.h"

#include "core/error.h"
#include "core/memory.h"
#include "viewer/util/text.h"

#include <ctype.h>
#include <stdlib.h>
#include <string.h>
#include <sys/param.h>

/* Levenshtein's distance, with one row of its table at a time. */
int command_edit_distance(const char *a, const char *b) {
    int length = (int)strlen(b);
    int *row = allocate(length + 1, sizeof *row);
    for (int j = 0; j <= length; j++) {
        row[j] = j;
    }
    for (; *a; a++) {
        int diagonal = row[0]++;
        for (int j = 1; j <= length; j++) {
            int replaced = *a == b[j - 1] ? diagonal : diagonal + 1;
            int added_or_removed = MIN(row[j], row[j - 1]) + 1;
            diagonal = row[j];
            row[j] = MIN(replaced, added_or_removed);
        }
    }
    int distance = row[length];
    free(row);
    return distance;
}

static void report_unknown(const char *command, const char *word, const struct option *options) {
    char *name = copy_text(word + strspn(word, "-"));
    name[strcspn(name, "=")] = '\0';
    const char *nearest = NULL;
    int best = 3;
    for (; options->name; options++) {
        int distance = command_edit_distance(name, options->name);
        if (distance < best) {
            best = distance;
            nearest = options->name;
        }
    }
    if (nearest && best == 0) {
        print_error("--%s takes no value; see `opsum %s --help`", nearest, command);
    } else if (nearest) {
        print_error("%s has no option %s; did you mean --%s?", command, word, nearest);
    } else {
        print_error("%s has no option %s; see `opsum %s --help`", command, word, command);
    }
    free(name);
}

const struct option *command_find_option(const char *word, const struct option *options) {
    if (!text_starts_with(word, "--")) {
        return NULL;
    }
    const char *name = word + 2;
    size_t length = strcspn(name, "=");
    for (; length > 0 && options->name; options++) {
        if (strncmp(options->name, name, length) == 0) {
            return options;
        }
    }
    return NULL;
}

/* Any other word that starts with '-' is a value, such as -1 or -out.db. */
static bool is_option_word(const char *word, const char *letters, const struct option *options) {
    if (strcmp(word, "--") == 0 || command_find_option(word, options)) {
        return true;
    }
    if (word[0] != '-' || !isalpha((unsigned char)word[1]) || !strchr(letters, word[1])) {
        return false;
    }
    const char *attached = word + 2; /* as in -n5 */
    return attached[strspn(attached, "0123456789")] == '\0';
}

int command_next_option(int argc, char **argv, const char *letters, const struct option *options) {
    /* A ':' after any '+' silences getopt, and makes it return ':' for a missing value. */
    char *quiet_letters =
        letters[0] == '+' ? format_text("+:%s", letters + 1) : format_text(":%s", letters);
    int first = optind;
    int option = getopt_long(argc, argv, quiet_letters, options, NULL);
    free(quiet_letters);
    if (option == OPTION_END) {
        return option;
    }
    const char *last_word = argv[optind - 1];
    if (option == ':') {
        print_error("%s needs a value; see `opsum %s --help`", last_word, argv[0]);
        return OPTION_BAD;
    }
    if (option == OPTION_BAD && optind > first && text_starts_with(last_word, "--")) {
        report_unknown(argv[0], last_word, options);
    } else if (option == OPTION_BAD) {
        print_error("%s has no option -%c; see `opsum %s --help`", argv[0], optopt, argv[0]);
    } else if (optarg == last_word && is_option_word(last_word, letters, options)) {
        print_error("%s needs a value before %s; see `opsum %s --help`", argv[optind - 2],
                    last_word, argv[0]);
        return OPTION_BAD;
    }
    return option;
}

int command_verdict_status(enum verdict verdict) {
    return verdict <= VERDICT_CLOSE ? EXIT_GOOD : EXIT_FOUND;
}

void command_print(const json_t *document, bool as_json,
                   void (*print_text)(const json_t *document)) {
    if (as_json) {
        json_print(document);
    } else {
        print_text(document);
    }
}
