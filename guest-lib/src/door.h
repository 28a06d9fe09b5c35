// How every function of guest-lib reaches the simulator.
#pragma once
#include "calls.h"

#define M2S_PRIVATE __attribute__((visibility("hidden")))

// The few errors that guest-lib raises by itself. Both APIs give them these numbers.
enum { INVALID_VALUE = 1, OUT_OF_MEMORY = 2, MISSING_CONFIGURATION = 52, INVALID_DEVICE = 101, OPERATING_SYSTEM = 304 };

// Makes a call for the API function named `api`, and returns its CUDA error.
M2S_PRIVATE int m2s_call(const char *api, unsigned code, const void *words);
// Makes a call and nothing else: the result is raw, and the last error stays.
M2S_PRIVATE long m2s_enter(unsigned code, const void *words);
// The runtime's last error in this thread.
M2S_PRIVATE extern __thread int m2s_last_error;
// An error in the numbering of the CUDA version that the library is built for.
M2S_PRIVATE int m2s_renumber(int error);

// The words of a call: its arguments, and then the name of the API function.
#define WORDS(api, call, ...)                                                                                          \
  &(const struct {                                                                                                     \
    struct m2s_##call arguments;                                                                                       \
    const char *function;                                                                                              \
  }) {                                                                                                                 \
    {__VA_ARGS__}, api                                                                                                 \
  }
#define CALL_FOR(api, call, ...) m2s_call(api, M2S_##call, WORDS(api, call, __VA_ARGS__))
#define CALL(call, ...) CALL_FOR(__func__, call, __VA_ARGS__)

// An API function that needs several steps chains them with `?:`, which stops at the first error.
#define REFUSE(error) CALL(Refuse, error)
#define REQUIRE(condition) ((condition) ? 0 : REFUSE(INVALID_VALUE))
#define STORE(out, value) ((out) ? (*(out) = (value), 0) : REFUSE(INVALID_VALUE))

enum { WAIT = 0, ASYNC = 1 };
#define DEVICE_UUID "m2s-rs Kepler 0"

// Functions that use the default stream are compiled again, with a suffix that tells the host to take the thread's own.
#ifdef CUDA_API_PER_THREAD_DEFAULT_STREAM
#define PTDS(name) name##_ptds
#define PTSZ(name) name##_ptsz
#else
#define PTDS(name) name
#define PTSZ(name) name
#endif
