// Computes y = a * x + y on the GPU, with one thread for each element. docs/tutorial.md starts with this program.
// The argument is the number of elements.
#include <cstdio>
#include <cstdlib>

__global__ void saxpy(int n, float a, const float *x, float *y) {
  int i = blockIdx.x * blockDim.x + threadIdx.x;
  if (i < n)
    y[i] = a * x[i] + y[i];
}

int main(int argc, char **argv) {
  int n = argc > 1 ? atoi(argv[1]) : 500000;
  size_t bytes = n * sizeof(float);
  float *x = (float *)malloc(bytes), *y = (float *)malloc(bytes);
  for (int i = 0; i < n; i++) {
    x[i] = i % 100;
    y[i] = 1;
  }

  float *device_x, *device_y;
  cudaMalloc(&device_x, bytes);
  cudaMalloc(&device_y, bytes);
  cudaMemcpy(device_x, x, bytes, cudaMemcpyHostToDevice);
  cudaMemcpy(device_y, y, bytes, cudaMemcpyHostToDevice);
  saxpy<<<(n + 255) / 256, 256>>>(n, 2.0f, device_x, device_y);
  cudaMemcpy(y, device_y, bytes, cudaMemcpyDeviceToHost);
  cudaFree(device_x);
  cudaFree(device_y);

  int wrong = 0;
  for (int i = 0; i < n; i++)
    wrong += y[i] != 2 * x[i] + 1;
  printf("%d of %d results are wrong\n", wrong, n);
  free(x);
  free(y);
  return wrong != 0;
}
