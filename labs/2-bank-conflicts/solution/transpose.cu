// Lab 2: bank conflicts, solved.
#include "../main.cu"

// The extra word moves each row on by one bank, so that a column lies in 32 different banks.
__global__ void yours(const int *in, int *out) {
  __shared__ int tile[TILE][TILE + 1];
  for (int row = threadIdx.y; row < TILE; row += TILE_ROWS)
    tile[row][threadIdx.x] = in[(blockIdx.y * TILE + row) * SIDE + blockIdx.x * TILE + threadIdx.x];
  __syncthreads();
  for (int row = threadIdx.y; row < TILE; row += TILE_ROWS)
    out[(blockIdx.x * TILE + row) * SIDE + blockIdx.y * TILE + threadIdx.x] = tile[threadIdx.x][row];
}
