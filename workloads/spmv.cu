// Sparse matrix times vector (CSR): scattered loads and uneven loops. Argument: row count.
#include "common.h"

__global__ void spmv(int rows, const int *start, const int *column, const int *value, const int *x, int *y) {
  int r = blockIdx.x * blockDim.x + threadIdx.x;
  if (r >= rows)
    return;
  int sum = 0;
  for (int k = start[r]; k < start[r + 1]; k++)
    sum += value[k] * x[column[k]];
  y[r] = sum;
}

int main(int argc, char **argv) {
  int rows = size_argument(argc, argv, 1 << 15), count = 0, wrong = 0;
  int *start = (int *)malloc((rows + 1) * sizeof(int));
  int *column = (int *)malloc(rows * 16 * sizeof(int)), *value = (int *)malloc(rows * 16 * sizeof(int));
  int *x = (int *)malloc(rows * sizeof(int)), *y = (int *)calloc(rows, sizeof(int));
  unsigned seed = 4;
  for (int r = 0; r < rows; r++) {
    start[r] = count, x[r] = next_random(&seed) % 50;
    for (int k = next_random(&seed) % 16; k >= 0; k--)
      column[count] = next_random(&seed) % rows, value[count++] = next_random(&seed) % 9;
  }
  start[rows] = count;
  int *ds = to_device(start, rows + 1), *dc = to_device(column, count), *dv = to_device(value, count);
  int *dx = to_device(x, rows), *dy = to_device(y, rows);
  spmv<<<(rows + 127) / 128, 128>>>(rows, ds, dc, dv, dx, dy);
  to_host(y, dy, rows);
  for (int r = 0; r < rows; r++) {
    for (int k = start[r]; k < start[r + 1]; k++)
      y[r] -= value[k] * x[column[k]];
    wrong += y[r] != 0;
  }
  return verdict("spmv", wrong);
}
