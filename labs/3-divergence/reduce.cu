// Lab 3: divergence. The rest of the program is in main.cu.
#include "main.cu"

// TODO: make the same additions, but keep the threads that work together in as few warps as possible.
__global__ void yours(const int *in, int *sums) {
  __shared__ int part[LARGEST_BLOCK];
  unsigned t = threadIdx.x;
  part[t] = in[blockIdx.x * blockDim.x + t];
  __syncthreads();
  for (unsigned gap = 1; gap < blockDim.x; gap *= 2) {
    if ((t & (2 * gap - 1)) == 0)
      part[t] = add(part[t], part[t + gap]);
    __syncthreads();
  }
  if (t == 0)
    sums[blockIdx.x] = part[0];
}
