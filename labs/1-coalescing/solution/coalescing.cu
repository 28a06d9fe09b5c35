// Lab 1: coalescing. Argument: the stride of the probe, in elements.
#include "../../lab.h"

enum { THREADS = 1 << 15, BLOCK = 256, ROWS = 4096, COLUMNS = 64 };

// Each thread reads one element. Neighbouring threads read `stride` elements apart.
__global__ void probe(const int *in, int *out, int stride) {
  int i = blockIdx.x * blockDim.x + threadIdx.x;
  out[i] = in[i * stride];
}

// Brightens an image that is stored row after row. There are ROWS threads, and each takes one row.
__global__ void by_rows(const int *in, int *out) {
  int row = blockIdx.x * blockDim.x + threadIdx.x;
  for (int column = 0; column < COLUMNS; column++)
    out[row * COLUMNS + column] = in[row * COLUMNS + column] + 1;
}

// In each step the threads take neighbouring elements, so a warp touches one line of 128 bytes.
__global__ void yours(const int *in, int *out) {
  int thread = blockIdx.x * blockDim.x + threadIdx.x;
  for (int step = 0; step < COLUMNS; step++)
    out[step * ROWS + thread] = in[step * ROWS + thread] + 1;
}

int main(int argc, char **argv) {
  int stride = argument(argc, argv, 1, 1, 0, 64);
  DeviceArray spread(numbers(THREADS * 64)), gathered(THREADS);
  probe<<<THREADS / BLOCK, BLOCK>>>(spread.data, gathered.data, stride);

  DeviceArray image(numbers(ROWS * COLUMNS)), expected(ROWS * COLUMNS), result(ROWS * COLUMNS);
  by_rows<<<ROWS / BLOCK, BLOCK>>>(image.data, expected.data);
  yours<<<ROWS / BLOCK, BLOCK>>>(image.data, result.data);
  return verdict(result.read() == expected.read());
}
