// Lab 2: bank conflicts. Argument: the stride of the probe, in 4-byte words.
#include "../lab.h"

enum { SIDE = 384, TILE = 32, TILE_ROWS = 8, LARGEST_STRIDE = 65 };

// One warp reads shared memory over and over. Neighbouring threads read `stride` words apart.
__global__ void probe(int *out, int stride) {
  __shared__ volatile int words[32 * LARGEST_STRIDE];
  words[threadIdx.x * stride] = 1;
  int sum = 0;
  for (int i = 0; i < 256; i++)
    sum += words[threadIdx.x * stride];
  out[threadIdx.x] = sum;
}

// A block turns one tile in shared memory, so that it reads and writes global memory along rows.
__device__ inline void turn_tile(const int *in, int *out) {
  __shared__ int tile[TILE][TILE];
  for (int row = threadIdx.y; row < TILE; row += TILE_ROWS)
    tile[row][threadIdx.x] = in[(blockIdx.y * TILE + row) * SIDE + blockIdx.x * TILE + threadIdx.x];
  __syncthreads();
  for (int row = threadIdx.y; row < TILE; row += TILE_ROWS)
    out[(blockIdx.x * TILE + row) * SIDE + blockIdx.y * TILE + threadIdx.x] = tile[threadIdx.x][row];
}

__global__ void tiled(const int *in, int *out) { turn_tile(in, out); }

// In transpose.cu.
__global__ void yours(const int *in, int *out) SUBMITTED;

// The first kernel to use this memory and these constants finds the caches cold. It must not be the baseline.
__global__ void warm_up(const int *in, int *out) { turn_tile(in, out); }

// Each kernel gets an input of its own just before it runs, so that both find the same in the L2.
static bool transposes(void (*kernel)(const int *, int *)) {
  std::vector<int> matrix = numbers(SIDE * SIDE), expected(SIDE * SIDE);
  DeviceArray result(SIDE * SIDE), input(matrix);
  kernel<<<dim3(SIDE / TILE, SIDE / TILE), dim3(TILE, TILE_ROWS)>>>(input.data, result.data);
  for (int row = 0; row < SIDE; row++)
    for (int column = 0; column < SIDE; column++)
      expected[column * SIDE + row] = matrix[row * SIDE + column];
  return result.read() == expected;
}

int main(int argc, char **argv) {
  DeviceArray sums(32);
  probe<<<1, 32>>>(sums.data, argument(argc, argv, 1, 1, 1, LARGEST_STRIDE));
  transposes(warm_up);
  return verdict(transposes(tiled) && transposes(yours));
}
