// Lab 4: occupancy, solved.
#include "../main.cu"

// All the loads come before the first store, so that their latencies overlap.
__global__ void yours(const int *in, int *out) {
  int first = blockIdx.x * BLOCK * PER_THREAD + threadIdx.x;
  int values[PER_THREAD];
  for (int k = 0; k < PER_THREAD; k++)
    values[k] = in[first + k * BLOCK];
  for (int k = 0; k < PER_THREAD; k++)
    out[first + k * BLOCK] = values[k];
}
