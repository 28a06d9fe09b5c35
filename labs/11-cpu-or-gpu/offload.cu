// Lab 11: CPU or GPU. The rest of the program is in main.cu.
#include "main.cu"

// TODO: copy less, and use the card only for the jobs where it pays.
void yours(int *cells, int count, int steps) {
  size_t bytes = count * sizeof(int);
  int *in, *out;
  CHECK(cudaMalloc(&in, bytes));
  CHECK(cudaMalloc(&out, bytes));
  for (int i = 0; i < steps; i++) {
    CHECK(cudaMemcpy(in, cells, bytes, cudaMemcpyHostToDevice));
    step<<<(count + BLOCK - 1) / BLOCK, BLOCK>>>(in, out, count);
    CHECK(cudaMemcpy(cells, out, bytes, cudaMemcpyDeviceToHost));
  }
  CHECK(cudaFree(in));
  CHECK(cudaFree(out));
}
