// Lab 11: CPU or GPU. The rest of the program is in main.cu.
#include "../main.cu"

// The cells cross once in each direction, and the two arrays change roles after each step.
static void on_gpu(int *cells, int count, int steps) {
  size_t bytes = count * sizeof(int);
  int *in, *out;
  CHECK(cudaMalloc(&in, bytes));
  CHECK(cudaMalloc(&out, bytes));
  CHECK(cudaMemcpy(in, cells, bytes, cudaMemcpyHostToDevice));
  for (int i = 0; i < steps; i++) {
    step<<<(count + BLOCK - 1) / BLOCK, BLOCK>>>(in, out, count);
    std::swap(in, out);
  }
  CHECK(cudaMemcpy(cells, in, bytes, cudaMemcpyDeviceToHost));
  CHECK(cudaFree(in));
  CHECK(cudaFree(out));
}

// The constants are fitted to measurements. The card pays for two copies, and for a launch in each step.
void yours(int *cells, int count, int steps) {
  double cpu_us = 0.00115 * count * steps;
  double gpu_us = 18 + 0.0025 * count + steps * (4.2 + 0.00006 * count);
  (gpu_us < cpu_us ? on_gpu : on_cpu)(cells, count, steps);
}
