// The driver API's _ptds and _ptsz functions, which programs built with --default-stream per-thread call.
#define CUDA_API_PER_THREAD_DEFAULT_STREAM
#include "driver_copy.c"
#include "driver_stream.c"
