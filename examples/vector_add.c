// Adds two vectors through the CUDA driver API. It needs only gcc, because the kernel is compiled already:
//
//   m2s-rs run vector_add.c
#include <cuda.h>
#include <stdio.h>
#include <stdlib.h>

// Embeds vector_add.cubin, whose path is this file's plus four letters.
extern const char cubin[];
__asm__(".pushsection .rodata\n.balign 8\ncubin: .incbin \"" __FILE__ "ubin\"\n.popsection");

enum { N = 1 << 16, THREADS_PER_BLOCK = 256 };

#define CHECK(call) check(call, #call)

static void check(CUresult result, const char *call) {
  if (result != CUDA_SUCCESS) {
    fprintf(stderr, "%s failed with error %d\n", call, (int)result);
    exit(1);
  }
}

int main(void) {
  static float a[N], b[N], sum[N];
  for (int i = 0; i < N; i++) {
    a[i] = i;
    b[i] = 2 * i;
  }

  CUdevice device;
  CUcontext context;
  CUmodule module;
  CUfunction vector_add;
  CHECK(cuInit(0));
  CHECK(cuDeviceGet(&device, 0));
  CHECK(cuCtxCreate(&context, 0, device));
  CHECK(cuModuleLoadData(&module, cubin));
  CHECK(cuModuleGetFunction(&vector_add, module, "vector_add"));

  CUdeviceptr device_a, device_b, device_sum;
  CHECK(cuMemAlloc(&device_a, sizeof a));
  CHECK(cuMemAlloc(&device_b, sizeof b));
  CHECK(cuMemAlloc(&device_sum, sizeof sum));
  CHECK(cuMemcpyHtoD(device_a, a, sizeof a));
  CHECK(cuMemcpyHtoD(device_b, b, sizeof b));

  int n = N;
  void *parameters[] = {&device_a, &device_b, &device_sum, &n};
  CHECK(cuLaunchKernel(vector_add, N / THREADS_PER_BLOCK, 1, 1, THREADS_PER_BLOCK, 1, 1, 0, NULL, parameters, NULL));
  CHECK(cuMemcpyDtoH(sum, device_sum, sizeof sum));

  CHECK(cuMemFree(device_a));
  CHECK(cuMemFree(device_b));
  CHECK(cuMemFree(device_sum));
  CHECK(cuCtxDestroy(context));

  int wrong = 0;
  for (int i = 0; i < N; i++)
    wrong += sum[i] != 3 * i;
  printf("%s vector_add (%d wrong)\n", wrong ? "FAIL" : "PASS", wrong);
  return wrong != 0;
}
