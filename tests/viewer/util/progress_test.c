#include "viewer/util/progress.h"

#include <criterion/criterion.h>
#include <fcntl.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

/* Reports a quarter at once and a half after the patience has run out; returns what was written. */
static const char *progress_through(int writer, int reader) {
    static char text[200];
    int before = dup(STDERR_FILENO);
    dup2(writer, STDERR_FILENO);
    progress_show("comparing", 1, 4);
    usleep(600000);
    progress_show("comparing", 2, 4);
    progress_end();
    dup2(before, STDERR_FILENO);
    cr_assert_eq(write(writer, "$", 1), 1);
    for (size_t length = 0; !strchr(text, '$');) {
        ssize_t more = read(reader, text + length, sizeof text - length - 1);
        cr_assert_gt(more, 0);
        length += (size_t)more;
    }
    return text;
}

Test(progress, long_work_shows_on_a_terminal_and_is_erased) {
    int screen = posix_openpt(O_RDWR | O_NOCTTY);
    cr_assert(screen >= 0 && grantpt(screen) == 0 && unlockpt(screen) == 0);
    const char *text = progress_through(open(ptsname(screen), O_WRONLY | O_NOCTTY), screen);
    cr_assert_str_eq(text, "opsum: comparing  50%\r                      \r$");
}

Test(progress, nothing_goes_into_a_pipe) {
    int ends[2];
    cr_assert_eq(pipe(ends), 0);
    cr_assert_str_eq(progress_through(ends[1], ends[0]), "$");
}
