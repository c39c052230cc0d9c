#include "viewer/report/text/terminal.h"

#include "core/memory.h"

#include <criterion/criterion.h>
#include <stdio.h>
#include <stdlib.h>
#include <unistd.h>

/* Each test has a process of its own, and so a file of its own. */
static char path[] = "/tmp/opsum-terminal-XXXXXX";
static int real_output;

static void divert_output(void) {
    int file = mkstemp(path);
    real_output = dup(STDOUT_FILENO);
    fflush(stdout);
    dup2(file, STDOUT_FILENO);
    close(file);
}

static void restore_output(void) {
    fflush(stdout);
    dup2(real_output, STDOUT_FILENO);
    close(real_output);
    unlink(path);
}

TestSuite(terminal, .init = divert_output, .fini = restore_output);

/* What `program` makes of all that was printed since the last call. Valid until the next. */
static const char *printed_through(const char *program) {
    static char result[2000];
    fflush(stdout);
    char *command = format_text("%s %s", program, path);
    FILE *pipe = popen(command, "r");
    result[fread(result, 1, sizeof result - 1, pipe)] = '\0';
    cr_assert_eq(pclose(pipe), 0);
    free(command);
    cr_assert_eq(truncate(path, 0), 0);
    rewind(stdout);
    return result;
}

Test(terminal, words_wrap_at_the_last_space_that_fits) {
    print_line(STYLE_PLAIN, "%049d %050d x", 1, 2);
    cr_assert_str_eq(printed_through("cat"), phrase("%049d %050d\nx\n", 1, 2).text);
}

Test(terminal, a_word_longer_than_a_line_overflows_on_a_line_of_its_own) {
    print_line(STYLE_PLAIN, "  see /%0120d/train.py:7 now", 1);
    cr_assert_str_eq(printed_through("cat"),
                     phrase("  see\n    /%0120d/train.py:7\n    now\n", 1).text);
    print_field("op", "3/%090d#0", 1);
    cr_assert_str_eq(printed_through("cat"), phrase("  op           3/%090d#0\n", 1).text);
}

Test(terminal, a_path_is_not_broken_at_its_own_spaces) {
    char *word = terminal_unbroken(phrase("/%060d/my runs/%060d.db", 1, 2).text);
    print_line(STYLE_PLAIN, "into %s", word);
    free(word);
    cr_assert_str_eq(printed_through("cat"), phrase("into\n/%060d/my runs/%060d.db\n", 1, 2).text);
}

Test(terminal, a_command_wraps_only_between_its_words) {
    print_command("opsum show /%0120d.db '%060d %060d' --nan", 1, 2, 3);
    struct phrase expected = phrase("  opsum show \\\n"
                                    "      /%0120d.db \\\n"
                                    "      '%060d %060d' \\\n"
                                    "      --nan\n",
                                    1, 2, 3);
    cr_assert_str_eq(printed_through("cat"), expected.text);
}

Test(terminal, a_printed_command_hands_the_shell_the_very_word) {
    char *plain = format_text("%0250d", 7);
    char *quoted = format_text("%090d it's $HOME %090d", 1, 2);
    const char *words[] = {"",         "a b", "0/mm#1", "it's", "\033[31m\n\xff",
                           "é`false`", plain, quoted};
    for (int64_t i = 0; i < COUNT_OF(words); i++) {
        char *word = shell_word(words[i]);
        print_command("printf '%%s|%%s' %s %s", word, word);
        cr_expect_str_eq(printed_through("bash"), phrase("%s|%s", words[i], words[i]).text);
        free(word);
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
