// Lab 3: divergence, solved.
#include "../main.cu"

// The threads that work are the first ones, so whole warps drop out, and they read neighbouring words.
__global__ void yours(const int *in, int *sums) {
  __shared__ int part[LARGEST_BLOCK];
  unsigned t = threadIdx.x;
  part[t] = in[blockIdx.x * blockDim.x + t];
  __syncthreads();
  for (unsigned gap = blockDim.x / 2; gap > 0; gap /= 2) {
    if (t < gap)
      part[t] = add(part[t], part[t + gap]);
    __syncthreads();
  }
  if (t == 0)
    sums[blockIdx.x] = part[0];
}
