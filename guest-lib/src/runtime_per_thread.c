// The runtime API's _ptds and _ptsz functions, which programs built with --default-stream per-thread call.
#define CUDA_API_PER_THREAD_DEFAULT_STREAM
#include "runtime_copy.c"
#include "runtime_stream.c"
