/* The environment variables of the CUDA layer. They are read once, as the process starts. */
#ifndef OPSUM_SHIM_CUDA_SETTINGS_H
#define OPSUM_SHIM_CUDA_SETTINGS_H

#include <stdint.h>

#define LAUNCHES_VARIABLE "OPSUM_CUDA_LAUNCHES"
#define HASH_LIMIT_VARIABLE "OPSUM_CUDA_HASH_LIMIT"
#define PATIENCE_VARIABLE "OPSUM_CUDA_PATIENCE"

enum launch_mode { LAUNCHES_CALLBACK, LAUNCHES_HELPER, LAUNCHES_OFF };

extern struct cuda_settings {
    enum launch_mode launches;
    int64_t hash_limit; /* in bytes */
    int patience_s;     /* 0 for the default */
} cuda_settings;

void cuda_settings_read(void);
/* Says which values were ignored. Only a job that uses CUDA needs to hear it. */
void cuda_settings_report(void);

#endif
