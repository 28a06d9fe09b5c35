// Lab 1: coalescing. Argument: the stride of the probe, in elements.
#include "../lab.h"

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

// In coalescing.cu.
__global__ void yours(const int *in, int *out) SUBMITTED;

static bool brightens(void (*kernel)(const int *, int *)) {
  std::vector<int> pixels = numbers(ROWS * COLUMNS);
  DeviceArray result(ROWS * COLUMNS), image(pixels);
  kernel<<<ROWS / BLOCK, BLOCK>>>(image.data, result.data);
  for (int &pixel : pixels)
    pixel++;
  return result.read() == pixels;
}

int main(int argc, char **argv) {
  int stride = argument(argc, argv, 1, 1, 0, 64);
  DeviceArray spread(THREADS * (stride + 1)), gathered(THREADS);
  probe<<<THREADS / BLOCK, BLOCK>>>(spread.data, gathered.data, stride);
  return verdict(brightens(by_rows) && brightens(yours));
}
