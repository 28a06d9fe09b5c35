// Lab 5: the program to schedule. The warps of a block work for different lengths of time, and the block keeps its
// place on the SMX until the last has ended.
#include "../lab.h"

// A block asks for so much shared memory that it has the SMX to itself.
enum { BLOCKS = 52, BLOCK = 1024, SHARED_BYTES = 32 * 1024 };

// The last four warps of a block have the most to do.
__host__ __device__ inline int rounds(int thread) {
  int warp = thread / 32;
  return warp < 28 ? 48 : 192;
}

__host__ __device__ inline int mix(unsigned value, int rounds) {
#pragma unroll 8
  for (int round = 0; round < rounds; round++)
    value = value * value + 1;
  return value;
}

__global__ void uneven(int *values) {
  int i = blockIdx.x * BLOCK + threadIdx.x;
  values[i] = mix(values[i], rounds(threadIdx.x));
}

int main() {
  std::vector<int> values = numbers(BLOCKS * BLOCK);
  DeviceArray device(values);
  uneven<<<BLOCKS, BLOCK, SHARED_BYTES>>>(device.data);
  for (int i = 0; i < BLOCKS * BLOCK; i++)
    values[i] = mix(values[i], rounds(i % BLOCK));
  return verdict(device.read() == values);
}
