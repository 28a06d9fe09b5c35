// Commits the fault that its argument names, then prints the error of two synchronisations.
// nvcc: -lineinfo
#include <cassert>
#include <cstdio>
#include <cstring>

__global__ void overrun(int *p, int index) {
  if (blockIdx.y == 1 && threadIdx.x == 37)
    p[index] = 1; // overrun
}
__global__ void misaligned(int *p, int offset) { p[1] = *(int *)((char *)p + offset); }
__global__ void outside_shared(int *p, int index) {
  __shared__ volatile int cells[64];
  cells[threadIdx.x] = 1;
  *p = cells[index];
}
__global__ void misaligned_shared(int *p, int offset) {
  __shared__ volatile int cells[64];
  cells[threadIdx.x] = 1;
  *p = *(volatile int *)((volatile char *)cells + offset);
}
__device__ __noinline__ int descend(int depth) {
  volatile int frame[16];
  frame[depth % 16] = depth;
  return depth ? descend(depth - 1) + frame[depth % 16] : 0;
}
__global__ void overflow(int *p, int depth) { *p = descend(depth); }
__global__ void trap(int *, int) { __trap(); }
__global__ void assertion(int *, int limit) { assert(threadIdx.x != limit); }
__device__ __noinline__ int increment(int *p) { return atomicAdd(p, 1); }
__global__ void local_atomic(int *p, int index) {
  int cells[4] = {};
  *p = increment(index < 4 ? &cells[index] : p);
}
__global__ void deadlock(int *, int threads) {
  if (threadIdx.x < 32)
    asm volatile("bar.sync 1, %0;" ::"r"(threads));
  else
    asm volatile("bar.sync 2, %0;" ::"r"(threads));
}
__global__ void slow(int *p, int rounds) {
  for (int i = 0; threadIdx.x == 0 && blockIdx.y == 0 && i < rounds; i++)
    *(volatile int *)p = i;
  __syncthreads();
}
__global__ void double_free(int *, int bytes) {
  void *volatile block = malloc(bytes);
  free(block);
  free(block);
}

#define CASE(kernel, argument)                                                                                         \
  { #kernel, kernel, argument }
const struct {
  const char *name;
  void (*kernel)(int *, int);
  int argument;
} cases[] = {CASE(overrun, 1 << 26), CASE(misaligned, 2), CASE(outside_shared, 20000), CASE(misaligned_shared, 6),
             CASE(overflow, 100000), CASE(trap, 0),       CASE(assertion, 33),         CASE(local_atomic, 2),
             CASE(deadlock, 64),     CASE(slow, 20000),   CASE(double_free, 32)};

int main(int, char **argv) {
  int *p;
  cudaMalloc(&p, 1024);
  cudaMemset(p, 0, 1024);
  for (auto &one : cases)
    if (!strcmp(one.name, argv[1]))
      one.kernel<<<dim3(1, 2), 64>>>(p, one.argument);
  printf("%s", cudaGetErrorName(cudaDeviceSynchronize()));
  printf(" %s\n", cudaGetErrorName(cudaDeviceSynchronize()));
}
