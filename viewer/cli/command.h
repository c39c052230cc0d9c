/* The subcommands of `opsum`. Each lives in a file of its name and has a row in main.c.
 * Main thread only: options are read with getopt. */
#ifndef OPSUM_VIEWER_CLI_COMMAND_H
#define OPSUM_VIEWER_CLI_COMMAND_H

#include "viewer/diff/compare.h"
#include "viewer/util/json.h"

#include <getopt.h>

enum exit_status { EXIT_GOOD = 0, EXIT_FOUND = 1, EXIT_ERROR = 2 };

/* EXIT_GOOD or EXIT_FOUND. */
int command_verdict_status(enum verdict verdict);

void command_print(const json_t *document, bool as_json,
                   void (*print_text)(const json_t *document));

struct command {
    const char *name;
    const char *summary; /* one line for `opsum --help`; NULL hides the command */
    const char *help;    /* embedded from viewer/cli/help/NAME.txt, which is also the man page */
    int (*run)(int argc, char **argv); /* argv[0] is the command's name */
};

enum { OPTION_END = -1, OPTION_BAD = '?' };

/* getopt_long, with a one-line report and a suggestion before OPTION_BAD. A leading '+' in
 * `letters` stops at the first operand. It refuses a value that is itself an option, as in
 * `--html --json`, unless it is joined by '='. main.c has already answered --help. */
int command_next_option(int argc, char **argv, const char *letters, const struct option *options);

/* The first option that a word such as "--html", "--ht" or "--html=x" may stand for, or NULL. */
const struct option *command_find_option(const char *word, const struct option *options);

/* The number of one-letter edits between two words, for suggestions. */
int command_edit_distance(const char *a, const char *b);

#endif
