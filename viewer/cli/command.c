#include "viewer/cli/command.h"

#include "core/error.h"
#include "core/memory.h"

#include <stdlib.h>
#include <string.h>

static int smaller(int a, int b) { return a < b ? a : b; }

int edit_distance(const char *a, const char *b) {
    int length = (int)strlen(b);
    int *row = allocate(length + 1, sizeof *row);
    for (int j = 0; j <= length; j++) {
        row[j] = j;
    }
    for (; *a; a++) {
        int diagonal = row[0]++;
        for (int j = 1; j <= length; j++) {
            int replaced = diagonal + (*a != b[j - 1]);
            diagonal = row[j];
            row[j] = smaller(replaced, smaller(row[j], row[j - 1]) + 1);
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
        int distance = edit_distance(name, options->name);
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

int next_option(int argc, char **argv, const char *letters, const struct option *options) {
    bool in_order = letters[0] == '+';
    char *quiet_letters = format_text("%s:%s", in_order ? "+" : "", letters + in_order);
    int first = optind;
    int option = getopt_long(argc, argv, quiet_letters, options, NULL);
    free(quiet_letters);
    if (option == ':') {
        print_error("%s needs a value; see `opsum %s --help`", argv[optind - 1], argv[0]);
        return OPTION_BAD;
    }
    if (option == OPTION_BAD && optind > first && strncmp(argv[optind - 1], "--", 2) == 0) {
        report_unknown(argv[0], argv[optind - 1], options);
    } else if (option == OPTION_BAD) {
        print_error("%s has no option -%c; see `opsum %s --help`", argv[0], optopt, argv[0]);
    }
    return option;
}

enum exit_status verdict_status(enum verdict verdict) {
    return verdict <= VERDICT_CLOSE ? EXIT_GOOD : EXIT_FOUND;
}
