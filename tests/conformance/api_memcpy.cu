// Every copy direction, pitched 2D and 3D copies, memset, and pinned, mapped, registered and managed memory.
#include "conf.h"
const int N = 1024;
__managed__ u32 managed_symbol[4] = {10, 20, 30, 40};
__device__ u8 device_symbol[64];

__global__ void scramble(u32 *v) { v[GID] = mix(v[GID]) + GID; }
__global__ void bump_managed() { managed_symbol[threadIdx.x] *= threadIdx.x + 2; }
__global__ void touch_pitched(u8 *base, size_t pitch, size_t rows) {
  base[(blockIdx.y * rows + blockIdx.x) * pitch + threadIdx.x] += blockIdx.x + 3 * blockIdx.y;
}

void memory_type(const char *label, const void *p) {
  cudaPointerAttributes attributes;
  CK(cudaPointerGetAttributes(&attributes, p));
  printf("%s %d\n", label, (int)attributes.type);
}

int main() {
  vector<u8> source = noise<u8>(N, 13), host(N);
  Buf<u8> a(source), b(N);
  CK(cudaMemcpy(b + 3, a + 10, 501, cudaMemcpyDeviceToDevice));
  show("device_to_device", b);
  CK(cudaMemcpy(&host[1], &source[7], 99, cudaMemcpyHostToHost));
  show("host_to_host", host);
  CK(cudaMemcpy(b + 600, &source[0], 77, cudaMemcpyDefault));
  CK(cudaMemcpy(b + 700, a + 1, 33, cudaMemcpyDefault));
  CK(cudaMemcpy(&host[0], b, N, cudaMemcpyDefault));
  show("default_direction", host);
  CK(cudaMemset(b + 5, 0x1a7, 251));
  CK(cudaMemsetAsync(b + 900, 3, 1));
  CK(cudaMemcpy(b, a, 0, cudaMemcpyDeviceToDevice));
  show("memset", b);

  void *address;
  size_t size, pitch;
  CK(cudaGetSymbolAddress(&address, device_symbol));
  CK(cudaGetSymbolSize(&size, device_symbol));
  CK(cudaMemcpyToSymbolAsync(device_symbol, a, 40, 8, cudaMemcpyDeviceToDevice));
  CK(cudaMemcpy(&host[0], address, size, cudaMemcpyDeviceToHost));
  show("symbol_address", &host[0], size);

  u8 *plane;
  CK(cudaMallocPitch(&plane, &pitch, 37, 20));
  CK(cudaMemcpy2D(plane, pitch, &source[0], 50, 37, 20, cudaMemcpyHostToDevice));
  CK(cudaMemset2D(plane + 2 * pitch + 4, pitch, 0xee, 9, 5));
  touch_pitched<<<20, 37>>>(plane, pitch, 20);
  CK(cudaMemcpy2DAsync(b, 41, plane, pitch, 37, 20, cudaMemcpyDeviceToDevice));
  show("pitched_2d", b);

  cudaPitchedPtr volume;
  CK(cudaMalloc3D(&volume, make_cudaExtent(12, 6, 5)));
  CK(cudaMemset3D(volume, 9, make_cudaExtent(12, 6, 5)));
  cudaMemcpy3DParms in = {}, out = {};
  in.srcPtr = make_cudaPitchedPtr(&source[0], 16, 16, 8);
  in.srcPos = make_cudaPos(3, 2, 1);
  in.dstPtr = volume;
  in.dstPos = make_cudaPos(1, 1, 2);
  in.extent = make_cudaExtent(10, 4, 3);
  in.kind = cudaMemcpyHostToDevice;
  CK(cudaMemcpy3D(&in));
  touch_pitched<<<dim3(6, 5), 12>>>((u8 *)volume.ptr, volume.pitch, 6);
  out.srcPtr = volume;
  out.dstPtr = make_cudaPitchedPtr(&host[0], 12, 12, 6);
  out.extent = make_cudaExtent(12, 6, 5);
  out.kind = cudaMemcpyDeviceToHost;
  CK(cudaMemcpy3D(&out));
  show("pitched_3d", &host[0], 360);

  u32 *mapped, *alias, *managed, *registered = (u32 *)aligned_alloc(4096, 4096);
  CK(cudaHostAlloc(&mapped, N, cudaHostAllocMapped));
  CK(cudaHostRegister(registered, 4096, cudaHostRegisterMapped));
  CK(cudaMallocManaged(&managed, N));
  for (u32 *p : {mapped, registered, managed})
    memcpy(p, &source[0], N);
  CK(cudaHostGetDevicePointer(&alias, mapped, 0));
  scramble<<<4, 64>>>(alias);
  CK(cudaHostGetDevicePointer(&alias, registered, 0));
  scramble<<<3, 64>>>(alias);
  scramble<<<2, 64>>>(managed);
  CK(cudaDeviceSynchronize());
  managed_symbol[1] += 5;
  bump_managed<<<1, 4>>>();
  CK(cudaDeviceSynchronize());
  show("mapped", mapped, N / 4);
  show("registered", registered, N / 4);
  show("managed", managed, N / 4);
  printf("managed_symbol %u %u %u %u\n", managed_symbol[0], managed_symbol[1], managed_symbol[2], managed_symbol[3]);
  memory_type("type_pageable", &host[0]);
  memory_type("type_pinned", mapped);
  memory_type("type_device", a + 9);
  memory_type("type_managed", managed);
  CK(cudaHostUnregister(registered));
  CK(cudaFreeHost(mapped));
  CK(cudaFree(managed));
  CK(cudaFree(plane));
  CK(cudaFree(volume.ptr));
}
