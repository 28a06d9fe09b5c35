// Lab 2: bank conflicts. The rest of the program is in main.cu.
#include "main.cu"

// TODO: keep the tile in shared memory, but remove the bank conflicts.
__global__ void yours(const int *in, int *out) {
  __shared__ int tile[TILE][TILE];
  for (int row = threadIdx.y; row < TILE; row += TILE_ROWS)
    tile[row][threadIdx.x] = in[(blockIdx.y * TILE + row) * SIDE + blockIdx.x * TILE + threadIdx.x];
  __syncthreads();
  for (int row = threadIdx.y; row < TILE; row += TILE_ROWS)
    out[(blockIdx.x * TILE + row) * SIDE + blockIdx.y * TILE + threadIdx.x] = tile[threadIdx.x][row];
}
