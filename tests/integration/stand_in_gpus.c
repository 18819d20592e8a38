/* Stands in for libcuda and for libnvidia-ml. The node has three GPUs, and CUDA shows the first
   STAND_IN_GPUS of the numbers 2, 1, 0. Each one's use is its digit of STAND_IN_USE, in tens of
   percent. With STAND_IN_FAULT=mig they are MIG instances; with hang or crash, so does NVML. */
#include <signal.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#define NOT_SUPPORTED 3
#define NOT_FOUND 6

static int has_fault(const char *name) {
    return getenv("STAND_IN_FAULT") && !strcmp(getenv("STAND_IN_FAULT"), name);
}

int cuInit(unsigned flags) { return 0; }
int cuDeviceGetCount(int *count) { *count = *getenv("STAND_IN_GPUS") - '0'; return 0; }
int cuDeviceGet(int *device, int number) { *device = 2 - number; return 0; }
int cuDeviceGetUuid_v2(char *uuid, int device) { memset(uuid, 0xab, 16); uuid[15] = device; return 0; }

int nvmlInit_v2(void) {
    while (has_fault("hang")) pause();
    return has_fault("crash") ? raise(SIGSEGV) : 0;
}

int nvmlDeviceGetHandleByUUID(const char *uuid, long *handle) {
    char own[64];
    for (long n = 0; n < 3; n++) {
        const char *kind = has_fault("mig") ? "MIG" : "GPU";
        sprintf(own, "%s-abababab-abab-abab-abab-ababababab%02lx", kind, n);
        if (!strcmp(uuid, own)) { *handle = (1L << 40) + n; return 0; }
    }
    return NOT_FOUND;
}

int nvmlDeviceGetUtilizationRates(long handle, unsigned *rates) {
    rates[0] = 10 * (getenv("STAND_IN_USE")[handle - (1L << 40)] - '0');
    rates[1] = 99;
    return has_fault("mig") ? NOT_SUPPORTED : 0;
}

int nvmlDeviceGetMemoryInfo(long handle, unsigned long long *bytes) { /* total, free and used */
    bytes[0] = 80ULL << 30;
    bytes[2] = (handle - (1L << 40) + 10) << 30;
    bytes[1] = bytes[0] - bytes[2];
    return 0;
}
