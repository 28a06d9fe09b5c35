// Launches, streams and events, for kernels. The host has functions of the same names, so it must see none of these.
#ifdef __CUDA_ARCH__
#include "services.h"

extern "C" {

__device__ void *cudaGetParameterBuffer(size_t alignment, size_t size) {
  return cnpGetParameterBuffer(alignment, size);
}

__device__ void *cudaGetParameterBufferV2(void *kernel, dim3 grid, dim3 block, unsigned shared_bytes) {
  return cnpGetParameterBufferV2(kernel, grid, block, shared_bytes);
}

__device__ cudaError_t cudaLaunchDeviceV2(void *buffer, cudaStream_t stream) {
  return cnpLaunchDeviceV2(buffer, stream);
}

__device__ cudaError_t cudaLaunchDeviceV2_ptsz(void *buffer, cudaStream_t stream) {
  return cnpLaunchDeviceV2(buffer, per_thread(stream));
}

__device__ cudaError_t cudaLaunchDevice(void *kernel, void *parameters, dim3 grid, dim3 block, unsigned shared_bytes,
                                        cudaStream_t stream) {
  void *buffer = cnpGetParameterBufferV2(kernel, grid, block, shared_bytes);
  return buffer ? cnpLaunchDevice(buffer, parameters, stream) : cnpGetLastError();
}

__device__ cudaError_t cudaLaunchDevice_ptsz(void *kernel, void *parameters, dim3 grid, dim3 block,
                                             unsigned shared_bytes, cudaStream_t stream) {
  return cudaLaunchDevice(kernel, parameters, grid, block, shared_bytes, per_thread(stream));
}

__device__ cudaError_t cudaDeviceSynchronize() { return cnpCtxSynchronize(); }

__device__ cudaError_t __cudaDeviceSynchronizeDeprecationAvoidance() { return cnpCtxSynchronize(); }

__device__ cudaError_t cudaStreamCreateWithFlags(cudaStream_t *stream, unsigned flags) {
  return cnpStreamCreate(stream, flags);
}

__device__ cudaError_t cudaStreamDestroy(cudaStream_t stream) { return cnpStreamDestroy(stream); }

__device__ cudaError_t cudaStreamWaitEvent(cudaStream_t stream, cudaEvent_t event, unsigned flags) {
  return flags ? fail(cudaErrorInvalidValue) : cnpStreamWaitEvent(stream, event);
}

__device__ cudaError_t cudaStreamWaitEvent_ptsz(cudaStream_t stream, cudaEvent_t event, unsigned flags) {
  return cudaStreamWaitEvent(per_thread(stream), event, flags);
}

__device__ cudaError_t cudaEventCreateWithFlags(cudaEvent_t *event, unsigned flags) {
  return cnpEventCreate(event, flags);
}

__device__ cudaError_t cudaEventRecord(cudaEvent_t event, cudaStream_t stream) { return cnpEventRecord(event, stream); }

__device__ cudaError_t cudaEventRecord_ptsz(cudaEvent_t event, cudaStream_t stream) {
  return cnpEventRecord(event, per_thread(stream));
}

__device__ cudaError_t cudaEventRecordWithFlags(cudaEvent_t event, cudaStream_t stream, unsigned flags) {
  return flags ? fail(cudaErrorInvalidValue) : cnpEventRecord(event, stream);
}

__device__ cudaError_t cudaEventRecordWithFlags_ptsz(cudaEvent_t event, cudaStream_t stream, unsigned flags) {
  return cudaEventRecordWithFlags(event, per_thread(stream), flags);
}

__device__ cudaError_t cudaEventDestroy(cudaEvent_t event) { return cnpEventDestroy(event); }
}
#endif
