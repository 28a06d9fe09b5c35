// Lab 4: occupancy. Argument: the blocks, of four warps each, that may share an SMX.
#include "../lab.h"

enum { COUNT = 1 << 20, BLOCK = 128, PER_THREAD = 16, SHARED_PER_SMX = 48 * 1024 };

// Each thread copies PER_THREAD elements, and waits for each before it asks for the next.
__global__ void one_by_one(const int *in, int *out) {
  int first = blockIdx.x * BLOCK * PER_THREAD + threadIdx.x;
  for (int k = 0; k < PER_THREAD; k++)
    out[first + k * BLOCK] = in[first + k * BLOCK];
}

// In occupancy.cu.
__global__ void yours(const int *in, int *out) SUBMITTED;

static bool copies(void (*kernel)(const int *, int *), int shared_bytes) {
  std::vector<int> values = numbers(COUNT);
  DeviceArray in(values), out(COUNT);
  kernel<<<COUNT / (BLOCK * PER_THREAD), BLOCK, shared_bytes>>>(in.data, out.data);
  return out.read() == values;
}

int main(int argc, char **argv) {
  // Shared memory that no kernel uses still limits how many blocks fit on an SMX.
  int ballast = SHARED_PER_SMX / argument(argc, argv, 1, 1, 1, 16) / 256 * 256;
  return verdict(copies(one_by_one, ballast) && copies(yours, ballast));
}
