// Tree reduction: barriers and shrinking active masks. Argument: element count.
#include "common.h"

__global__ void reduce(int n, const int *in, int *out) {
  __shared__ int part[256];
  int t = threadIdx.x, i = blockIdx.x * 256 + t;
  part[t] = i < n ? in[i] : 0;
  __syncthreads();
  for (int s = 128; s > 0; s >>= 1) {
    if (t < s)
      part[t] += part[t + s];
    __syncthreads();
  }
  if (t == 0)
    out[blockIdx.x] = part[0];
}

int main(int argc, char **argv) {
  int n = size_argument(argc, argv, 1 << 19), blocks = (n + 255) / 256, wrong = 0;
  int *in = (int *)malloc(n * sizeof(int)), *out = (int *)calloc(blocks, sizeof(int));
  unsigned seed = 2;
  for (int i = 0; i < n; i++)
    in[i] = next_random(&seed) % 100;
  int *din = to_device(in, n), *dout = to_device(out, blocks);
  reduce<<<blocks, 256>>>(n, din, dout);
  to_host(out, dout, blocks);
  for (int i = 0; i < n; i++)
    out[i / 256] -= in[i];
  for (int b = 0; b < blocks; b++)
    wrong += out[b] != 0;
  return verdict("reduce", wrong);
}
