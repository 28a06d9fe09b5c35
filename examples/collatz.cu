// Each thread counts the steps of the Collatz sequence from its own number down to 1, so the lanes of a warp leave the
// loop at different times. docs/reading-sass.md follows them.
#include <cstdio>

__global__ void collatz(int *steps) {
  int n = threadIdx.x + 1, count = 0;
  while (n != 1) {
    n = n & 1 ? 3 * n + 1 : n >> 1;
    count++;
  }
  steps[threadIdx.x] = count;
}

int main() {
  int *device_steps, steps[4];
  cudaMalloc(&device_steps, sizeof steps);
  collatz<<<1, 4>>>(device_steps);
  cudaMemcpy(steps, device_steps, sizeof steps, cudaMemcpyDeviceToHost);
  cudaFree(device_steps);
  printf("%d %d %d %d\n", steps[0], steps[1], steps[2], steps[3]);
}
