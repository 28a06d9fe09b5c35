// Lab 4: occupancy. The rest of the program is in main.cu.
#include "main.cu"

// TODO: copy the same elements with the same threads, but keep several loads of a thread in flight at once.
__global__ void yours(const int *in, int *out) {
  int first = blockIdx.x * BLOCK * PER_THREAD + threadIdx.x;
  for (int k = 0; k < PER_THREAD; k++)
    out[first + k * BLOCK] = in[first + k * BLOCK];
}
