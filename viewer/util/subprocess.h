/* Runs one of opsum's own helpers to its end. One thread at a time. */
#ifndef OPSUM_VIEWER_UTIL_SUBPROCESS_H
#define OPSUM_VIEWER_UTIL_SUBPROCESS_H

/* What a child wrote, both streams apart. The caller frees both. */
struct child {
    int status; /* as a shell gives it */
    char *output, *errors;
};

/* Runs `words`, which end with NULL, with no input. */
struct child run_child(const char *const *words);
/* Points into `text`, whose trailing newlines it removes. */
const char *last_line(char *text);

#endif
