// The argument names a mistake to make. A comment with that name marks the line that the checker must report.
#include <cstdlib>
#include <cstring>

__device__ int table[10];

__global__ void fill(int *values, int n) {
  if (threadIdx.x < n)
    values[threadIdx.x] = 1; // overrun, freed
}

__global__ void add(int *values) {
  values[threadIdx.x] += 1; // unwritten
}

__global__ void overrun_variable(int index) {
  table[index] = 1; // variable
}

__global__ void overrun_heap(int **kept, int index) {
  *kept = (int *)malloc(40);
  (*kept)[index] = 1; // heap
  free(*kept);
}

__global__ void pass_along(int *values, int writers, int step, bool wait) {
  __shared__ int slots[70];
  if (threadIdx.x < writers)
    slots[threadIdx.x] = threadIdx.x;
  if (wait)
    __syncthreads();
  values[threadIdx.x] = slots[(threadIdx.x + 32) % 64 + step]; // race, shared_unwritten, shared_overrun
}

__global__ void count(int *values) {
  __shared__ int total;
  if (threadIdx.x == 0)
    total = 0;
  __syncthreads();
  total += threadIdx.x; // lanes_race
  __syncthreads();
  values[threadIdx.x] = total;
}

__global__ void wait_in_a_branch(int *values, int waiters) {
  if (threadIdx.x < waiters)
    __syncthreads(); // lanes_skip, warp_skips
  values[threadIdx.x] = 1;
}

int main(int, char **argv) {
  auto asked = [&](const char *name) { return !strcmp(argv[1], name); };
  int *values;
  cudaMalloc(&values, 100 * sizeof(int));
  if (asked("unwritten"))
    add<<<1, 32>>>(values);
  fill<<<1, 128>>>(values, asked("overrun") ? 101 : 100);
  overrun_variable<<<1, 1>>>(asked("variable") ? 10 : 9);
  overrun_heap<<<1, 1>>>((int **)values, asked("heap") ? 10 : 9);
  pass_along<<<1, 64>>>(values, asked("shared_unwritten") ? 63 : 64, asked("shared_overrun") ? 7 : 0, !asked("race"));
  count<<<1, asked("lanes_race") ? 32 : 1>>>(values);
  wait_in_a_branch<<<1, 64>>>(values, asked("lanes_skip") ? 48 : asked("warp_skips") ? 32 : 64);
  if (asked("wild"))
    add<<<1, 1>>>(values + (1 << 28));
  int *other;
  cudaMalloc(&other, 4);
  cudaFree(values);
  if (asked("freed"))
    fill<<<1, 1>>>(values, 1);
  if (!asked("leak"))
    cudaFree(other);
  if (asked("unmapped"))
    fill<<<1, 1>>>(values, 1);
  cudaDeviceSynchronize();
}
