// Lab 3: divergence. Argument: threads in a block, a power of two.
#include "../lab.h"

enum { COUNT = 1 << 17, LARGEST_BLOCK = 1024 };

// The sums are checksums, modulo a prime.
__host__ __device__ inline int add(int a, int b) { return (a + b) % 65521; }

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

// In reduce.cu.
__global__ void yours(const int *in, int *sums) SUBMITTED;

// The first kernel to use this memory, and the constants of `add`, finds the caches cold. It must not be the baseline.
__global__ void warm_up(const int *in, int *sums) { sums[blockIdx.x] = add(in[blockIdx.x * blockDim.x], 1); }

// Each kernel gets an input of its own just before it runs, so that both find the same in the L2.
static bool reduces(void (*kernel)(const int *, int *), int block) {
  std::vector<int> values = numbers(COUNT, 65521), expected(COUNT / block);
  DeviceArray result(COUNT / block), input(values);
  kernel<<<COUNT / block, block>>>(input.data, result.data);
  for (int i = 0; i < COUNT; i++)
    expected[i / block] = add(expected[i / block], values[i]);
  return result.read() == expected;
}

int main(int argc, char **argv) {
  int block = power_of_two(argument(argc, argv, 1, 256, 32, LARGEST_BLOCK));
  reduces(warm_up, block);
  return verdict(reduces(interleaved, block) && reduces(yours, block));
}
