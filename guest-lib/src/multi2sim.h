// What only libm2s-cuda.so.1 does, for Multi2Sim's programs.
#pragma once
#include "door.h"

#ifdef M2S_CUDA_6_5
#define DEVICE_NAME_PREFIX "Multi2Sim "
// Whether the program was built by CUDA 5, whose structures end sooner than those of 6.5.
M2S_PRIVATE extern int m2s_is_cuda_5;
// Looks at a fat binary that is being registered, and returns the image to load for it.
M2S_PRIVATE const void *m2s_meet_binary(const void *wrapper);
#else
#define DEVICE_NAME_PREFIX ""
enum { m2s_is_cuda_5 = 0 };
static inline const void *m2s_meet_binary(const void *wrapper) { return wrapper; }
#endif
