/* libFuzzer harness: the input is a list of edits to a good trace, which the commands then read.
 * Edits reach far deeper than whole files would, since SQLite refuses nearly all of those. */
#include "viewer/cli/command.h"

#include <stdint.h>
#include <stdio.h>
#include <stdlib.h>
#include <unistd.h>

extern const struct command diff_command, export_command, show_command, verify_command;

static void run(const struct command *command, const char *const *arguments) {
    char *words[8] = {(char *)command->name};
    int count = 1;
    for (; *arguments; arguments++) {
        words[count++] = (char *)*arguments;
    }
    optind = 0;
    int status = command->run(count, words);
    if (status < EXIT_GOOD || status > EXIT_ERROR) {
        abort();
    }
}

/* Each edit is three bytes of offset and the byte to put there. */
static void write_edited(const char *good, const char *path, const uint8_t *edits, size_t size) {
    static uint8_t bytes[1 << 22];
    FILE *file = fopen(good, "rb");
    size_t length = file ? fread(bytes, 1, sizeof bytes, file) : 0;
    if (!length || fclose(file) != 0 || !(file = fopen(path, "wb"))) {
        abort();
    }
    for (size_t i = 0; i + 4 <= size; i += 4) {
        bytes[(size_t)(edits[i] | edits[i + 1] << 8 | edits[i + 2] << 16) % length] = edits[i + 3];
    }
    fwrite(bytes, 1, length, file);
    fclose(file);
}

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size) {
    const char *good = "good.db";
    const char *edited = "edited.db";
    write_edited(good, edited, data, size);
    run(&diff_command, (const char *[]){good, edited, "--all", NULL});
    run(&diff_command, (const char *[]){edited, good, "--json", NULL});
    run(&show_command, (const char *[]){edited, NULL});
    run(&show_command, (const char *[]){edited, "1/addmm#0", NULL});
    run(&show_command, (const char *[]){edited, "--nan", NULL});
    run(&verify_command, (const char *[]){edited, NULL});
    run(&export_command, (const char *[]){edited, "--to", "dot", NULL});
    return 0;
}
