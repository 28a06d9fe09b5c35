// Recoverable runtime errors and the last-error state, then the sticky error left by a null store.
#include "conf.h"
__device__ int symbol[4];

__global__ void store(int *p, int value) { *p = value; }

// Runtime versions differ over which of two codes a bad launch shape gets; either is accepted.
void rejected(const char *label) {
  cudaError_t e = cudaGetLastError();
  verdict(label, e == cudaErrorInvalidConfiguration || e == cudaErrorInvalidValue);
}

int main() {
  Buf<int> cell(1);
  void *p = nullptr;
  int host[8] = {};
  status("initial", cudaGetLastError());

  store<<<1, 1025>>>(cell, 1);
  rejected("block_too_large");
  store<<<1, dim3(32, 32, 2)>>>(cell, 2);
  rejected("block_product_too_large");
  store<<<1, dim3(1, 1, 65)>>>(cell, 3);
  rejected("block_z_too_large");
  store<<<0, 1>>>(cell, 4);
  rejected("empty_grid");
  store<<<dim3(1, 65536), 1>>>(cell, 5);
  rejected("grid_y_too_large");
  store<<<1, 1, 1 << 20>>>(cell, 6);
  rejected("too_much_shared");
  printf("rejected_launches_wrote %d\n", cell.get()[0]);

  status("out_of_memory", cudaMalloc(&p, 1ull << 46));
  status("success_in_between", cudaMemset(cell, 0, 4));
  status("peek", cudaPeekAtLastError());
  status("get", cudaGetLastError());
  status("get_again", cudaGetLastError());

  status("free_null", cudaFree(nullptr));
  status("free_host_pointer", cudaFree(host));
  CK(cudaMalloc(&p, 4096));
  status("free_interior", cudaFree((char *)p + 256));
  status("free", cudaFree(p));
  status("free_twice", cudaFree(p));
  status("malloc_zero", cudaMalloc(&p, 0));
  status("copy_bad_kind", cudaMemcpy(cell, host, 4, (cudaMemcpyKind)17));
  status("copy_null", cudaMemcpy(nullptr, host, 4, cudaMemcpyHostToDevice));
  status("copy_bad_pitch", cudaMemcpy2D(cell, 2, host, 4, 4, 2, cudaMemcpyHostToDevice));
  status("symbol_overrun", cudaMemcpyToSymbol(symbol, host, 16, 4));
  status("not_a_symbol", cudaMemcpyToSymbol((const void *)host, host, 4));
  status("bad_device", cudaSetDevice(999));
  status("unregister_unknown", cudaHostUnregister(host));

  cudaEvent_t unrecorded;
  float ms;
  CK(cudaEventCreate(&unrecorded));
  status("query_unrecorded", cudaEventQuery(unrecorded));
  status("elapsed_unrecorded", cudaEventElapsedTime(&ms, unrecorded, unrecorded));
  cudaGetLastError();
  store<<<1, 1>>>(cell, 7);
  printf("still_usable %d\n", cell.get()[0]);

  store<<<1, 1>>>(nullptr, 8);
  status("null_store", cudaDeviceSynchronize());
  status("sticky_last_error", cudaGetLastError());
  status("sticky_synchronize", cudaDeviceSynchronize());
  status("sticky_malloc", cudaMalloc(&p, 16));
  status("sticky_copy", cudaMemcpy(host, cell, 4, cudaMemcpyDeviceToHost));
}
