#include "viewer/report/text/terminal.h"

#include "core/memory.h"

#include <criterion/criterion.h>
#include <stdio.h>
#include <stdlib.h>
#include <unistd.h>

/* What sh prints for the line that print_command makes of `printf %s WORD`. */
static char *through_a_shell(const char *text) {
    char path[] = "/tmp/opsum-terminal-XXXXXX";
    int file = mkstemp(path);
    int before = dup(STDOUT_FILENO);
    char *word = shell_word(text);
    fflush(stdout);
    dup2(file, STDOUT_FILENO);
    print_command("printf %%s %s", word);
    fflush(stdout);
    dup2(before, STDOUT_FILENO);
    char *command = format_text("bash %s", path);
    FILE *shell = popen(command, "r");
    char *printed = allocate(1000, 1);
    cr_assert_lt(fread(printed, 1, 999, shell), 999);
    cr_assert_eq(pclose(shell), 0);
    close(before);
    close(file);
    unlink(path);
    free(command);
    free(word);
    return printed;
}

Test(terminal, a_printed_command_hands_the_shell_the_very_word) {
    char *plain = format_text("%0250d", 7);
    char *quoted = format_text("%090d it's $HOME %090d", 1, 2);
    const char *words[] = {"",         "a b", "0/mm#1", "it's", "\033[31m\n\xff",
                           "é`false`", plain, quoted};
    for (int64_t i = 0; i < COUNT_OF(words); i++) {
        char *printed = through_a_shell(words[i]);
        cr_expect_str_eq(printed, words[i]);
        free(printed);
    }
    free(plain);
    free(quoted);
}

Test(terminal, counts_and_sizes_are_grouped_for_people) {
    cr_assert_str_eq(count_text(999).text, "999");
    cr_assert_str_eq(count_text(-123456).text, "-123,456");
    cr_assert_str_eq(count_text(INT64_MIN).text, "-9,223,372,036,854,775,808");
    cr_assert_str_eq(size_text(1023).text, "1023 B");
    cr_assert_str_eq(size_text(3 << 19).text, "1.5 MiB");
}
