// The runtime API: the attributes of kernels, and occupancy.
#include "multi2sim.h"
#include "runtime.h"

cudaError_t cudaFuncSetCacheConfig(const void *kernel, enum cudaFuncCache cache) {
  return CALL(FunctionSetCache, kernel, cache);
}
cudaError_t cudaFuncSetSharedMemConfig(const void *kernel, enum cudaSharedMemConfig banks) {
  return CALL(FunctionSetBanks, kernel, banks);
}
cudaError_t cudaFuncSetAttribute(const void *kernel, enum cudaFuncAttribute attribute, int value) {
  return CALL(FunctionSet, kernel, attribute, value);
}

cudaError_t cudaFuncGetAttributes(struct cudaFuncAttributes *attributes, const void *kernel) {
  struct m2s_FunctionInfo info;
  int error = REQUIRE(attributes) ?: CALL(FunctionDescribe, kernel, &info);
  if (error)
    return error;
  attributes->sharedSizeBytes = info.shared_bytes;
  attributes->constSizeBytes = info.constant_bytes;
  attributes->localSizeBytes = info.local_bytes;
  attributes->maxThreadsPerBlock = info.max_threads;
  attributes->numRegs = info.registers;
  attributes->ptxVersion = info.ptx_version;
  attributes->binaryVersion = info.binary_version;
  if (!m2s_is_cuda_5)
    attributes->cacheModeCA = 0;
#if CUDART_VERSION >= 11000
  attributes->maxDynamicSharedSizeBytes = info.max_dynamic_shared;
  attributes->preferredShmemCarveout = info.carveout;
#endif
  return cudaSuccess;
}

cudaError_t cudaGetFuncBySymbol(cudaFunction_t *function, const void *kernel) {
  struct m2s_FunctionInfo info;
  return CALL(FunctionDescribe, kernel, &info) ?: STORE(function, (cudaFunction_t)info.function);
}

cudaError_t cudaOccupancyMaxActiveBlocksPerMultiprocessor(int *blocks, const void *kernel, int threads,
                                                          size_t shared_bytes) {
  return CALL(OccupancyBlocks, kernel, threads, shared_bytes, blocks);
}
cudaError_t cudaOccupancyMaxActiveBlocksPerMultiprocessorWithFlags(int *blocks, const void *kernel, int threads,
                                                                   size_t shared_bytes, unsigned flags) {
  return REQUIRE(flags <= 1) ?: CALL(OccupancyBlocks, kernel, threads, shared_bytes, blocks);
}
cudaError_t cudaOccupancyAvailableDynamicSMemPerBlock(size_t *shared_bytes, const void *kernel, int blocks,
                                                      int threads) {
  return CALL(OccupancyShared, kernel, threads, blocks, shared_bytes);
}
