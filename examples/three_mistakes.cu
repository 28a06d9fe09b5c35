// Three kernels with one mistake each. docs/walkthrough.md finds them.
#include <cstdio>

const int N = 256;

__global__ void transpose(const float *in, float *out) {
  __shared__ float tile[32][32];
  int x = threadIdx.x, y = threadIdx.y;
  tile[y][x] = in[(blockIdx.y * 32 + y) * N + blockIdx.x * 32 + x];
  __syncthreads();
  out[(blockIdx.x * 32 + y) * N + blockIdx.y * 32 + x] = tile[x][y];
}

__global__ void row_sums(const float *in, float *sums) {
  int row = blockIdx.x * blockDim.x + threadIdx.x;
  float sum = 0;
  for (int column = 0; column < N; column++) {
    sum += in[row * N + column];
  }
  sums[row] = sum;
}

__global__ void reverse(float *values) {
  __shared__ float copy[N];
  copy[threadIdx.x] = values[threadIdx.x];
  values[threadIdx.x] = copy[N - 1 - threadIdx.x];
}

int main() {
  static float matrix[N * N], result[N];
  for (int i = 0; i < N * N; i++)
    matrix[i] = i % N;
  float *in, *out, *sums;
  cudaMalloc(&in, sizeof matrix);
  cudaMalloc(&out, sizeof matrix);
  cudaMalloc(&sums, sizeof result);
  cudaMemcpy(in, matrix, sizeof matrix, cudaMemcpyHostToDevice);
  transpose<<<dim3(N / 32, N / 32), dim3(32, 32)>>>(in, out);
  row_sums<<<N / 64, 64>>>(out, sums);
  reverse<<<1, N>>>(sums);
  cudaMemcpy(result, sums, sizeof result, cudaMemcpyDeviceToHost);
  int wrong = 0;
  for (int i = 0; i < N; i++)
    wrong += result[i] != (N - 1 - i) * N;
  printf("%d of %d results are wrong\n", wrong, N);
  cudaFree(in);
  cudaFree(out);
  cudaFree(sums);
}
