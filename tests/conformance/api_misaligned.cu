// Device reset, launch through an argument array, and the sticky error left by a misaligned load.
#include "conf.h"
__device__ u32 launches = 100;

__global__ void load(const u8 *base, int offset, u32 *out) {
  *out = *(const u32 *)(base + offset);
  launches++;
}

void print_launches(const char *label) {
  u32 n;
  CK(cudaMemcpyFromSymbol(&n, launches, sizeof n));
  printf("%s %u\n", label, n);
}

int main() {
  {
    Buf<u8> data(noise<u8>(64, 14));
    Buf<u32> out(1);
    int offset = 8;
    void *arguments[] = {&data.p, &offset, &out.p};
    status("launch", cudaLaunchKernel((const void *)load, dim3(1), dim3(1), arguments, 0, nullptr));
    printf("aligned_load %08x\n", out.get()[0]);
    print_launches("symbol_before_reset");
  }
  status("reset", cudaDeviceReset());
  print_launches("symbol_after_reset");

  Buf<u8> data(noise<u8>(64, 15));
  Buf<u32> out(1);
  cudaStream_t stream;
  CK(cudaStreamCreate(&stream));
  load<<<1, 1, 0, stream>>>(data, 60, out);
  printf("load_after_reset %08x\n", out.get()[0]);
  load<<<1, 1, 0, stream>>>(data, 2, out);
  status("misaligned_load", cudaStreamSynchronize(stream));
  cudaGetLastError();
  load<<<1, 1>>>(data, 0, out);
  status("sticky_launch", cudaGetLastError());
  status("sticky_memset", cudaMemset(data, 0, 4));
  status("sticky_synchronize", cudaDeviceSynchronize());
}
