// Five-point stencil, two launches: L2 reuse and unaligned rows. Argument: side, a multiple of 32.
#include "common.h"

__host__ __device__ inline int smooth(int n, const int *in, int x, int y) {
  int i = y * n + x;
  if (x == 0 || y == 0 || x == n - 1 || y == n - 1)
    return in[i];
  return (4 * in[i] + in[i - 1] + in[i + 1] + in[i - n] + in[i + n]) >> 3;
}

__global__ void stencil(int n, const int *in, int *out) {
  int x = blockIdx.x * blockDim.x + threadIdx.x, y = blockIdx.y * blockDim.y + threadIdx.y;
  out[y * n + x] = smooth(n, in, x, y);
}

int main(int argc, char **argv) {
  int n = size_argument(argc, argv, 512), wrong = 0;
  int *a = (int *)malloc(n * n * sizeof(int)), *b = (int *)calloc(n * n, sizeof(int));
  unsigned seed = 3;
  for (int i = 0; i < n * n; i++)
    a[i] = next_random(&seed) & 0xffff;
  int *da = to_device(a, n * n), *db = to_device(b, n * n);
  dim3 grid(n / 32, n / 8), block(32, 8);
  stencil<<<grid, block>>>(n, da, db);
  stencil<<<grid, block>>>(n, db, da);
  for (int y = 0; y < n; y++)
    for (int x = 0; x < n; x++)
      b[y * n + x] = smooth(n, a, x, y);
  to_host(a, da, n * n);
  for (int y = 0; y < n; y++)
    for (int x = 0; x < n; x++)
      wrong += a[y * n + x] != smooth(n, b, x, y);
  return verdict("stencil", wrong);
}
