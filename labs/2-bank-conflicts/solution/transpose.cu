// Lab 2: bank conflicts. Argument: the stride of the probe, in 4-byte words.
#include "../../lab.h"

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
__global__ void tiled(const int *in, int *out) {
  __shared__ int tile[TILE][TILE];
  for (int row = threadIdx.y; row < TILE; row += TILE_ROWS)
    tile[row][threadIdx.x] = in[(blockIdx.y * TILE + row) * SIDE + blockIdx.x * TILE + threadIdx.x];
  __syncthreads();
  for (int row = threadIdx.y; row < TILE; row += TILE_ROWS)
    out[(blockIdx.x * TILE + row) * SIDE + blockIdx.y * TILE + threadIdx.x] = tile[threadIdx.x][row];
}

// The extra word moves each row on by one bank, so that a column lies in 32 different banks.
__global__ void yours(const int *in, int *out) {
  __shared__ int tile[TILE][TILE + 1];
  for (int row = threadIdx.y; row < TILE; row += TILE_ROWS)
    tile[row][threadIdx.x] = in[(blockIdx.y * TILE + row) * SIDE + blockIdx.x * TILE + threadIdx.x];
  __syncthreads();
  for (int row = threadIdx.y; row < TILE; row += TILE_ROWS)
    out[(blockIdx.x * TILE + row) * SIDE + blockIdx.y * TILE + threadIdx.x] = tile[threadIdx.x][row];
}

int main(int argc, char **argv) {
  DeviceArray sums(32);
  probe<<<1, 32>>>(sums.data, argument(argc, argv, 1, 1, 1, LARGEST_STRIDE));

  // Each kernel gets an input of its own just before it runs, so that both find the same in the L2.
  dim3 grid(SIDE / TILE, SIDE / TILE), block(TILE, TILE_ROWS);
  DeviceArray expected(SIDE * SIDE), first_input(numbers(SIDE * SIDE));
  tiled<<<grid, block>>>(first_input.data, expected.data);
  DeviceArray result(SIDE * SIDE), second_input(numbers(SIDE * SIDE));
  yours<<<grid, block>>>(second_input.data, result.data);
  return verdict(result.read() == expected.read());
}
