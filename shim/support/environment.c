#include "shim/support/environment.h"

#include <fnmatch.h>
#include <limits.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

static bool has_name(const char *entry, const char *name) {
    size_t length = strlen(name);
    return strncmp(entry, name, length) == 0 && entry[length] == '=';
}

const char *environment_find(char *const *list, const char *name) {
    for (char *const *entry = list; entry && *entry; entry++) {
        if (has_name(*entry, name)) {
            const char *value = *entry + strlen(name) + 1;
            return *value ? value : NULL;
        }
    }
    return NULL;
}

const char *environment_get(const char *name) { return environment_find(environ, name); }

/* Leaves room for one more entry. */
static char **copy_without(const char *name, size_t *kept) {
    size_t count = 0;
    while (environ && environ[count]) {
        count++;
    }
    char **copy = calloc(count + 2, sizeof *copy);
    *kept = 0;
    for (size_t i = 0; copy && i < count; i++) {
        if (!has_name(environ[i], name)) {
            copy[(*kept)++] = environ[i];
        }
    }
    return copy;
}

bool environment_set(const char *name, const char *value) {
    /* The job may replace `environ` in turn, and a leak checker would then blame it for ours. */
    static char **volatile lists[8];
    static size_t list_count;
    size_t count = 0;
    char **list = copy_without(name, &count);
    if (!list || asprintf(&list[count], "%s=%s", name, value) < 0) {
        free(list);
        return false;
    }
    environ = lists[list_count++ % 8] = list;
    return true;
}

char **environment_without_preload(void) {
    size_t count = 0;
    return copy_without("LD_PRELOAD", &count);
}

int environment_rank(void) {
    static const char *const names[] = {"RANK",     "PADDLE_TRAINER_ID", "OMPI_COMM_WORLD_RANK",
                                        "PMI_RANK", "PMIX_RANK",         "SLURM_PROCID"};
    for (size_t i = 0; i < sizeof names / sizeof *names; i++) {
        const char *value = environment_get(names[i]);
        char *end = NULL;
        long rank = value ? strtol(value, &end, 10) : -1;
        if (rank >= 0 && rank <= INT_MAX && *end == '\0') {
            return (int)rank;
        }
    }
    return -1;
}

/* An allow-list, because an environment holds secrets and a trace gets shared. */
static const char *const numerics[] = {
    "ATEN_CPU_CAPABILITY",
    "CUBLAS_WORKSPACE_CONFIG",
    "CUBLASLT_WORKSPACE_SIZE",
    "CUDA_LAUNCH_BLOCKING",
    "CUDA_VISIBLE_DEVICES",
    "FLAGS_cudnn_deterministic",
    "FLAGS_embedding_deterministic",
    "FLAGS_use_mkldnn",
    "FLAGS_use_onednn",
    "MKL_CBWR",
    "MKL_DYNAMIC",
    "MKL_ENABLE_INSTRUCTIONS",
    "NCCL_ALGO",
    "NCCL_PROTO",
    "NVIDIA_TF32_OVERRIDE",
    "OMP_DYNAMIC",
    "OPENBLAS_CORETYPE",
    "PYTHONHASHSEED",
    "TF_DETERMINISTIC_OPS",
    "TF_ENABLE_ONEDNN_OPTS",
    "TORCH_ALLOW_TF32_CUBLAS_OVERRIDE",
    "TORCH_BLAS_PREFER_CUBLASLT",
    "WORLD_SIZE",
    "*DNN*_CPU_ISA_HINTS",
    "*DNN*_DEFAULT_FPMATH_MODE",
    "*DNN*_MAX_CPU_ISA",
    "*_NUM_THREADS",
};

void environment_numerics(void (*visit)(const char *key, const char *value)) {
    for (char **entry = environ; entry && *entry; entry++) {
        char key[128];
        int length = (int)strcspn(*entry, "=");
        if (!(*entry)[length] ||
            snprintf(key, sizeof key, "env.%.*s", length, *entry) >= (int)sizeof key) {
            continue;
        }
        for (size_t i = 0; i < sizeof numerics / sizeof *numerics; i++) {
            if (fnmatch(numerics[i], key + strlen("env."), 0) == 0) {
                visit(key, *entry + length + 1);
                break;
            }
        }
    }
}
