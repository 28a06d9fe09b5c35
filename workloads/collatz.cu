// Integer arithmetic with heavy divergence and almost no memory traffic. Argument: thread count.
#include "common.h"

__host__ __device__ inline int steps(unsigned v) {
  int count = 0;
  while (v > 1 && count < 1000)
    v = v & 1 ? 3 * v + 1 : v >> 1, count++;
  return count;
}

__global__ void collatz(int n, int *out) {
  int i = blockIdx.x * blockDim.x + threadIdx.x;
  if (i < n)
    out[i] = steps(i + 1);
}

int main(int argc, char **argv) {
  int n = size_argument(argc, argv, 1 << 15), wrong = 0;
  int *out = (int *)calloc(n, sizeof(int));
  int *dout = to_device(out, n);
  collatz<<<(n + 127) / 128, 128>>>(n, dout);
  to_host(out, dout, n);
  for (int i = 0; i < n; i += 37)
    wrong += out[i] != steps(i + 1);
  return verdict("collatz", wrong);
}
