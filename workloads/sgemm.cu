// Tiled matrix product: shared memory, barriers, FFMA. Argument: side, a multiple of 16.
#include "common.h"

enum { TILE = 16 };

__global__ void sgemm(int n, const float *a, const float *b, float *c) {
  __shared__ float ta[TILE][TILE], tb[TILE][TILE];
  int row = blockIdx.y * TILE + threadIdx.y, col = blockIdx.x * TILE + threadIdx.x;
  float sum = 0;
  for (int t = 0; t < n; t += TILE) {
    ta[threadIdx.y][threadIdx.x] = a[row * n + t + threadIdx.x];
    tb[threadIdx.y][threadIdx.x] = b[(t + threadIdx.y) * n + col];
    __syncthreads();
    for (int k = 0; k < TILE; k++)
      sum += ta[threadIdx.y][k] * tb[k][threadIdx.x];
    __syncthreads();
  }
  c[row * n + col] = sum;
}

int main(int argc, char **argv) {
  int n = size_argument(argc, argv, 256);
  size_t bytes = n * n * sizeof(float);
  float *a = (float *)malloc(bytes), *b = (float *)malloc(bytes), *c = (float *)calloc(1, bytes);
  unsigned seed = 1;
  for (int i = 0; i < n * n; i++)
    a[i] = (int)(next_random(&seed) % 8), b[i] = (int)(next_random(&seed) % 8);
  float *da = to_device(a, n * n), *db = to_device(b, n * n), *dc = to_device(c, n * n);
  sgemm<<<dim3(n / TILE, n / TILE), dim3(TILE, TILE)>>>(n, da, db, dc);
  to_host(c, dc, n * n);
  // Each row of C, weighted, must equal A times the weighted rows of B: O(n^2) on the host.
  int *bw = (int *)calloc(n, sizeof(int)), wrong = 0;
  for (int k = 0; k < n; k++)
    for (int j = 0; j < n; j++)
      bw[k] += (int)b[k * n + j] * (j % 13 + 1);
  for (int i = 0; i < n; i++) {
    long long want = 0, got = 0;
    for (int j = 0; j < n; j++)
      want += (long long)a[i * n + j] * bw[j], got += (long long)c[i * n + j] * (j % 13 + 1);
    wrong += want != got;
  }
  return verdict("sgemm", wrong);
}
