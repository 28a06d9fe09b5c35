// Lab 1: coalescing. The rest of the program is in main.cu.
#include "main.cu"

// TODO: do the same with the same threads, but so that each load and store of a warp is one transaction.
__global__ void yours(const int *in, int *out) {
  int row = blockIdx.x * blockDim.x + threadIdx.x;
  for (int column = 0; column < COLUMNS; column++)
    out[row * COLUMNS + column] = in[row * COLUMNS + column] + 1;
}
