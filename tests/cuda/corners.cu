// Corners of the two APIs that few programs reach.
// nvcc: -lcuda
#include "check.h"

#include <cuda.h>

__global__ void set(int *value) { *value = 7; }

void print_value(void *value) { printf("the host function sees %d\n", *(int *)value); }

// Ends a capture in which one of its two streams has launched a kernel.
int capture(bool is_in_origin, bool drops_dependencies) {
  cudaStream_t origin, other;
  cudaEvent_t start;
  cudaGraph_t graph;
  OK(cudaStreamCreate(&origin) ?: cudaStreamCreate(&other) ?: cudaEventCreate(&start));
  OK(cudaStreamBeginCapture(origin, cudaStreamCaptureModeGlobal));
  OK(cudaEventRecord(start, origin) ?: cudaStreamWaitEvent(other, start));
  set<<<1, 1, 0, is_in_origin ? origin : other>>>(NULL);
  if (drops_dependencies)
    OK(cudaStreamUpdateCaptureDependencies(is_in_origin ? origin : other, NULL, 0, cudaStreamSetCaptureDependencies));
  return cudaStreamEndCapture(origin, &graph);
}

// The size of the error log after PTX has been loaded.
size_t log_size(const char *body) {
  char ptx[200], log[64];
  CUmodule module;
  CUjit_option options[] = {CU_JIT_ERROR_LOG_BUFFER, CU_JIT_ERROR_LOG_BUFFER_SIZE_BYTES};
  void *values[] = {log, (void *)sizeof log};
  sprintf(ptx, ".version 6.0\n.target sm_35\n.address_size 64\n.visible .entry k() { %s }\n", body);
  cuModuleLoadDataEx(&module, ptx, 2, options, values);
  return (size_t)values[1];
}

// Whether the size of a link's error log is the length of its text: at first, after an error, and after a success.
void link_log_sizes() {
  char log[500] = "stale";
  CUjit_option options[] = {CU_JIT_ERROR_LOG_BUFFER, CU_JIT_ERROR_LOG_BUFFER_SIZE_BYTES};
  void *values[] = {log, (void *)sizeof log};
  CUlinkState link;
  OK(cuLinkCreate(2, options, values, &link));
  SHOW((size_t)values[1] + strlen(log));
  for (const char *body : {"bad;", "ret;"}) {
    char ptx[200];
    sprintf(ptx, ".version 6.0\n.target sm_35\n.address_size 64\n.visible .entry k() { %s }\n", body);
    cuLinkAddData(link, CU_JIT_INPUT_PTX, ptx, strlen(ptx) + 1, "k", 0, NULL, NULL);
    SHOW(*log && (size_t)values[1] == strlen(log));
  }
  OK(cuLinkDestroy(link));
  SHOW(cuLinkDestroy(NULL));
}

int main() {
  CUcontext context;
  unsigned flags;
  OK(cuInit(0) ?: cuCtxCreate(&context, CU_CTX_SCHED_BLOCKING_SYNC, 0));
  SHOW(cudaGetDeviceFlags(&flags) ?: flags);
  SHOW(cuCtxEnablePeerAccess(context, 0));
  SHOW(capture(true, true));
  SHOW(capture(false, true));
  SHOW(capture(false, false));
  SHOW(log_size("ret;"));
  SHOW(log_size("bad;"));
  link_log_sizes();

  int on = 1, *managed;
  CUdeviceptr memory = (CUdeviceptr)zeros<int>(1);
  SHOW(cuPointerSetAttribute(&on, CU_POINTER_ATTRIBUTE_SYNC_MEMOPS, memory));
  SHOW(cuPointerSetAttribute(&on, CU_POINTER_ATTRIBUTE_IS_MANAGED, memory));
  SHOW(cuPointerGetAttribute(&flags, CU_POINTER_ATTRIBUTE_SYNC_MEMOPS, memory) ?: flags);

  OK(cudaMallocManaged(&managed, 4));
  set<<<1, 1>>>(managed);
  OK(cudaLaunchHostFunc(0, print_value, managed));
  set<<<1, 1>>>(managed);
  OK(cudaDeviceSynchronize());
}
