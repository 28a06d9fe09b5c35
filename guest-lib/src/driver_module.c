// The driver API: modules, their kernels, and occupancy.
#include <stdlib.h>
#include <string.h>

#include "driver.h"

CUresult cuModuleLoad(CUmodule *module, const char *path) { return CALL(ModuleLoad, path, module); }
CUresult cuModuleLoadData(CUmodule *module, const void *image) { return CALL(ModuleLoadData, image, module, NULL, 0); }
CUresult cuModuleLoadFatBinary(CUmodule *module, const void *image) {
  return CALL(ModuleLoadData, image, module, NULL, 0);
}
CUresult cuModuleUnload(CUmodule module) { return CALL(ModuleUnload, module); }
CUresult cuModuleGetLoadingMode(CUmoduleLoadingMode *mode) { return STORE(mode, CU_MODULE_LAZY_LOADING); }
CUresult cuModuleGetFunction(CUfunction *kernel, CUmodule module, const char *name) {
  return CALL(ModuleGetFunction, module, name, kernel);
}
CUresult cuModuleGetGlobal_v2(CUdeviceptr *address, size_t *bytes, CUmodule module, const char *name) {
  return CALL(ModuleGetGlobal, module, name, address, bytes);
}

// The program's buffer for errors. `size` is the option that gave the capacity, and then tells how much was filled.
struct Log {
  char *text;
  unsigned capacity;
  void **size;
};

// Of the compiler's options only the logs are honoured; the others tune the code and do not change its results.
// Both logs start empty, and that for information stays so.
static struct Log open_log(unsigned count, const CUjit_option *options, void **values) {
  struct Log errors = {0}, information = {0};
  for (unsigned i = 0; i < count; i++) {
    int is_for_errors = options[i] == CU_JIT_ERROR_LOG_BUFFER || options[i] == CU_JIT_ERROR_LOG_BUFFER_SIZE_BYTES;
    struct Log *log = is_for_errors ? &errors : &information;
    if (options[i] == CU_JIT_INFO_LOG_BUFFER || options[i] == CU_JIT_ERROR_LOG_BUFFER)
      log->text = values[i];
    if (options[i] == CU_JIT_INFO_LOG_BUFFER_SIZE_BYTES || options[i] == CU_JIT_ERROR_LOG_BUFFER_SIZE_BYTES)
      log->capacity = (uintptr_t)values[i], log->size = &values[i], values[i] = NULL;
  }
  if (information.text && information.capacity)
    *information.text = '\0';
  if (!errors.text || !errors.capacity)
    return (struct Log){0};
  *errors.text = '\0';
  return errors;
}

// Updates a log's size after a call, and passes on the call's error. A full log counts its NUL, as NVIDIA's does.
static int logged(struct Log log, int error) {
  if (error && log.text) {
    size_t length = strnlen(log.text, log.capacity - 1);
    *log.size = (void *)(length + (length == log.capacity - 1));
  }
  return error;
}

#define HAS_OPTIONS (count == 0 || (options && values))

CUresult cuModuleLoadDataEx(CUmodule *module, const void *image, unsigned count, CUjit_option *options, void **values) {
  if (!HAS_OPTIONS)
    return REFUSE(INVALID_VALUE);
  struct Log log = open_log(count, options, values);
  return logged(log, CALL(ModuleLoadData, image, module, log.text, log.capacity));
}

struct CUlinkState_st {
  void *handle;
  struct Log log;
};

#define REQUIRE_LINK (link ? 0 : REFUSE(CUDA_ERROR_INVALID_HANDLE))

CUresult cuLinkCreate_v2(unsigned count, CUjit_option *options, void **values, CUlinkState *link) {
  if (!HAS_OPTIONS || !link)
    return REFUSE(INVALID_VALUE);
  CUlinkState made = malloc(sizeof *made);
  if (!made)
    return REFUSE(OUT_OF_MEMORY);
  made->log = open_log(count, options, values);
  int error = CALL(LinkCreate, &made->handle, made->log.text, made->log.capacity);
  if (error)
    free(made);
  return error ?: STORE(link, made);
}
CUresult cuLinkAddData_v2(CUlinkState link, CUjitInputType kind, void *data, size_t bytes, const char *name,
                          unsigned count, CUjit_option *options, void **values) {
  (void)name;
  return REQUIRE_LINK ?: REQUIRE(HAS_OPTIONS) ?: logged(link->log, CALL(LinkAdd, link->handle, kind, data, bytes, NULL));
}
CUresult cuLinkAddFile_v2(CUlinkState link, CUjitInputType kind, const char *path, unsigned count,
                          CUjit_option *options, void **values) {
  return REQUIRE_LINK ?: REQUIRE(path && HAS_OPTIONS) ?: logged(link->log, CALL(LinkAdd, link->handle, kind, NULL, 0, path));
}
CUresult cuLinkComplete(CUlinkState link, void **image, size_t *bytes) {
  return REQUIRE_LINK ?: logged(link->log, CALL(LinkComplete, link->handle, image, bytes));
}
CUresult cuLinkDestroy(CUlinkState link) {
  int error = REQUIRE_LINK ?: CALL(LinkDestroy, link->handle);
  if (!error)
    free(link);
  return error;
}

CUresult cuFuncSetAttribute(CUfunction kernel, CUfunction_attribute attribute, int value) {
  return CALL(FunctionSet, kernel, attribute, value);
}
CUresult cuFuncSetCacheConfig(CUfunction kernel, CUfunc_cache cache) { return CALL(FunctionSetCache, kernel, cache); }
CUresult cuFuncSetSharedMemConfig(CUfunction kernel, CUsharedconfig banks) {
  return CALL(FunctionSetBanks, kernel, banks);
}

CUresult cuFuncGetModule(CUmodule *module, CUfunction kernel) {
  struct m2s_FunctionInfo info;
  return CALL(FunctionDescribe, kernel, &info) ?: STORE(module, (CUmodule)info.module);
}

CUresult cuFuncGetAttribute(int *value, CUfunction_attribute attribute, CUfunction kernel) {
  struct m2s_FunctionInfo info;
  int error = CALL(FunctionDescribe, kernel, &info);
  if (error)
    return error;
  // The attributes of clusters come last, and are zero.
  int values[16] = {info.max_threads,        info.shared_bytes, info.constant_bytes, info.local_bytes,
                    info.registers,          info.ptx_version,  info.binary_version, 0,
                    info.max_dynamic_shared, info.carveout};
  return REQUIRE(attribute < sizeof values / sizeof *values) ?: STORE(value, values[attribute]);
}

CUresult cuOccupancyMaxActiveBlocksPerMultiprocessor(int *blocks, CUfunction kernel, int threads, size_t shared_bytes) {
  return CALL(OccupancyBlocks, kernel, threads, shared_bytes, blocks);
}
CUresult cuOccupancyMaxActiveBlocksPerMultiprocessorWithFlags(int *blocks, CUfunction kernel, int threads,
                                                              size_t shared_bytes, unsigned flags) {
  return REQUIRE(flags <= 1) ?: CALL(OccupancyBlocks, kernel, threads, shared_bytes, blocks);
}
CUresult cuOccupancyAvailableDynamicSMemPerBlock(size_t *shared_bytes, CUfunction kernel, int blocks, int threads) {
  return CALL(OccupancyShared, kernel, threads, blocks, shared_bytes);
}

// The search is here, not on the host, because it calls the program's own function.
CUresult cuOccupancyMaxPotentialBlockSize(int *grid, int *block, CUfunction kernel, CUoccupancyB2DSize shared_for,
                                          size_t shared_bytes, int limit) {
  enum { WARP = 32 };
  struct m2s_FunctionInfo info;
  int smxs, best_blocks = 0, best_threads = 0;
  int error = REQUIRE(limit >= 0) ?: CALL(FunctionDescribe, kernel, &info) ?: CALL(DeviceGetAttribute, 0, CU_DEVICE_ATTRIBUTE_MULTIPROCESSOR_COUNT, &smxs);
  if (error)
    return error;
  for (int threads = limit && limit < info.max_threads ? limit : info.max_threads; threads > 0;
       threads = (threads - 1) / WARP * WARP) {
    int blocks;
    if ((error = CALL(OccupancyBlocks, kernel, threads, shared_for ? shared_for(threads) : shared_bytes, &blocks)))
      return error;
    if (blocks * threads > best_blocks * best_threads)
      best_blocks = blocks, best_threads = threads;
  }
  return STORE(grid, best_blocks * smxs) ?: STORE(block, best_threads);
}

CUresult cuOccupancyMaxPotentialBlockSizeWithFlags(int *grid, int *block, CUfunction kernel,
                                                   CUoccupancyB2DSize shared_for, size_t shared_bytes, int limit,
                                                   unsigned flags) {
  return REQUIRE(flags <= 1)
             ?: (int)cuOccupancyMaxPotentialBlockSize(grid, block, kernel, shared_for, shared_bytes, limit);
}

// The oldest way to launch. The cubin knows the size of the arguments, and which textures a kernel reads.
CUresult cuFuncSetBlockShape(CUfunction kernel, int x, int y, int z) { return CALL(StageBlock, kernel, {x, y, z}); }
CUresult cuFuncSetSharedSize(CUfunction kernel, unsigned bytes) { return CALL(StageShared, kernel, bytes); }
CUresult cuParamSetSize(CUfunction kernel, unsigned bytes) { return CALL(StageArgument, kernel, bytes, NULL, 0); }
CUresult cuParamSetTexRef(CUfunction kernel, int unit, CUtexref texture) {
  return REQUIRE(unit == CU_PARAM_TR_DEFAULT && texture) ?: CALL(StageArgument, kernel, 0, NULL, 0);
}
CUresult cuParamSeti(CUfunction kernel, int offset, unsigned value) {
  return CALL(StageArgument, kernel, offset, &value, sizeof value);
}
CUresult cuParamSetf(CUfunction kernel, int offset, float value) {
  return CALL(StageArgument, kernel, offset, &value, sizeof value);
}
CUresult cuParamSetv(CUfunction kernel, int offset, void *data, unsigned bytes) {
  return CALL(StageArgument, kernel, offset, data, bytes);
}
CUresult cuLaunch(CUfunction kernel) { return CALL(LaunchStaged, kernel, {1, 1, 1}, NULL); }
CUresult cuLaunchGrid(CUfunction kernel, int width, int height) {
  return CALL(LaunchStaged, kernel, {width, height, 1}, NULL);
}
CUresult cuLaunchGridAsync(CUfunction kernel, int width, int height, CUstream stream) {
  return CALL(LaunchStaged, kernel, {width, height, 1}, stream);
}
