// Lab 4: occupancy. Argument: the blocks, of four warps each, that may share an SMX.
#include "../../lab.h"

enum { COUNT = 1 << 20, BLOCK = 128, PER_THREAD = 16, SHARED_PER_SMX = 48 * 1024 };

// Each thread copies PER_THREAD elements, and waits for each before it asks for the next.
__global__ void one_by_one(const int *in, int *out) {
  int first = blockIdx.x * BLOCK * PER_THREAD + threadIdx.x;
  for (int k = 0; k < PER_THREAD; k++)
    out[first + k * BLOCK] = in[first + k * BLOCK];
}

// All the loads come before the first store, so that their latencies overlap.
__global__ void yours(const int *in, int *out) {
  int first = blockIdx.x * BLOCK * PER_THREAD + threadIdx.x;
  int values[PER_THREAD];
  for (int k = 0; k < PER_THREAD; k++)
    values[k] = in[first + k * BLOCK];
  for (int k = 0; k < PER_THREAD; k++)
    out[first + k * BLOCK] = values[k];
}

int main(int argc, char **argv) {
  // Shared memory that no kernel uses still limits how many blocks fit on an SMX.
  int ballast = SHARED_PER_SMX / argument(argc, argv, 1, 1, 1, 16) / 256 * 256;
  int blocks = COUNT / (BLOCK * PER_THREAD);
  std::vector<int> values = numbers(COUNT);
  DeviceArray in(values), first(COUNT), second(COUNT);
  one_by_one<<<blocks, BLOCK, ballast>>>(in.data, first.data);
  yours<<<blocks, BLOCK, ballast>>>(in.data, second.data);
  return verdict(first.read() == values && second.read() == values);
}
