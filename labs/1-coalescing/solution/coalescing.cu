// Lab 1: coalescing, solved.
#include "../main.cu"

// In each step the threads take neighbouring elements, so a warp touches one line of 128 bytes.
__global__ void yours(const int *in, int *out) {
  int thread = blockIdx.x * blockDim.x + threadIdx.x;
  for (int step = 0; step < COLUMNS; step++)
    out[step * ROWS + thread] = in[step * ROWS + thread] + 1;
}
