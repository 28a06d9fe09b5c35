// Lab 3: divergence. Argument: threads in a block, a power of two.
#include "../lab.h"

enum { COUNT = 1 << 17, LARGEST_BLOCK = 1024 };

// The sums are checksums, modulo a prime.
__device__ int add(int a, int b) { return (a + b) % 65521; }

// Each block sums its part of `in`. In each step, every thread at a multiple of 2 * gap adds its neighbour.
__global__ void interleaved(const int *in, int *sums) {
  __shared__ int part[LARGEST_BLOCK];
  unsigned t = threadIdx.x;
  part[t] = in[blockIdx.x * blockDim.x + t];
  __syncthreads();
  for (unsigned gap = 1; gap < blockDim.x; gap *= 2) {
    if ((t & (2 * gap - 1)) == 0)
      part[t] = add(part[t], part[t + gap]);
    __syncthreads();
  }
  if (t == 0)
    sums[blockIdx.x] = part[0];
}

// TODO: make the same additions, but keep the threads that work together in as few warps as possible.
__global__ void yours(const int *in, int *sums) {
  __shared__ int part[LARGEST_BLOCK];
  unsigned t = threadIdx.x;
  part[t] = in[blockIdx.x * blockDim.x + t];
  __syncthreads();
  for (unsigned gap = 1; gap < blockDim.x; gap *= 2) {
    if ((t & (2 * gap - 1)) == 0)
      part[t] = add(part[t], part[t + gap]);
    __syncthreads();
  }
  if (t == 0)
    sums[blockIdx.x] = part[0];
}

int main(int argc, char **argv) {
  int block = power_of_two(argument(argc, argv, 1, 256, 32, LARGEST_BLOCK)), blocks = COUNT / block;
  DeviceArray values(numbers(COUNT)), expected(blocks), result(blocks);
  interleaved<<<blocks, block>>>(values.data, expected.data);
  yours<<<blocks, block>>>(values.data, result.data);
  return verdict(result.read() == expected.read());
}
