/* What the CUDA test programs share. CHECK ends one at the first call that fails. */
#ifndef OPSUM_TESTS_CUDA_CHECK_H
#define OPSUM_TESTS_CUDA_CHECK_H

#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#define CHECK(call) check_status((int)(call), #call)

static inline __attribute__((unused)) void check_status(int status, const char *call) {
    if (status != 0) {
        fprintf(stderr, "%s gave error %d\n", call, status);
        exit(3);
    }
}

static inline __attribute__((unused)) void answer_help(int argc, char **argv, const char *usage) {
    if (argc > 1 && strcmp(argv[1], "--help") == 0) {
        printf("Usage: %s %s\n", argv[0], usage);
        exit(0);
    }
}

#endif
