// Lab 12: what runs your kernel. Argument: the number of warps.
#include <cmath>

#include "../lab.h"

enum { TABLE = 32, ROUNDS = 1000 };

// Adds up p(x) * q(x), for two polynomials and for one entry of the table after another.
static __host__ __device__ float sum_products(const float *table, int first, int rounds) {
  float sum = 0;
#pragma unroll 1
  for (int i = first; i < first + rounds; i++) {
    float x = table[i % (unsigned)TABLE];
    float p = fmaf(fmaf(fmaf(x, x, 1), x, x), x, 1);
    float q = fmaf(fmaf(fmaf(x, 3, x), x, 1), x, x);
    sum = fmaf(p, q, sum);
  }
  return sum;
}

static __device__ void work(const float *in, float *out, int rounds) {
  extern __shared__ float table[];
  if (threadIdx.x < TABLE)
    table[threadIdx.x] = in[threadIdx.x];
  __syncthreads();
  out[threadIdx.x] = sum_products(table, threadIdx.x, rounds);
}

extern "C" __global__ void compiled(const float *in, float *out, int rounds) { work(in, out, rounds); }

// The same, until `--replace-kernels` puts your machine code in its place.
extern "C" __global__ void yours(const float *in, float *out, int rounds) { work(in, out, rounds); }

int main(int argc, char **argv) {
  int threads = 32 * argument(argc, argv, 1, 1, 1, 32);
  std::vector<int> random = numbers(TABLE, 1000);
  std::vector<float> table, found(threads);
  for (int number : random)
    table.push_back(number / 1000.0f);
  float *in, *out;
  CHECK(cudaMalloc(&in, TABLE * sizeof(float)));
  CHECK(cudaMalloc(&out, threads * sizeof(float)));
  CHECK(cudaMemcpy(in, table.data(), TABLE * sizeof(float), cudaMemcpyHostToDevice));

  bool right = true;
  for (auto kernel : {compiled, yours}) {
    CHECK(cudaMemset(out, 0, threads * sizeof(float)));
    kernel<<<1, threads, TABLE * sizeof(float)>>>(in, out, ROUNDS);
    CHECK(cudaGetLastError());
    CHECK(cudaMemcpy(found.data(), out, threads * sizeof(float), cudaMemcpyDeviceToHost));
    // Adding in another order rounds a little differently.
    for (int thread = 0; thread < threads; thread++)
      right &= fabs(found[thread] / sum_products(table.data(), thread, ROUNDS) - 1) < 1e-5;
  }
  CHECK(cudaFree(in));
  CHECK(cudaFree(out));
  return verdict(right);
}
