// The kernel of vector_add.c. After a change: m2s-rs cc -cubin -o vector_add.cubin vector_add.cu

extern "C" __global__ void vector_add(const float *a, const float *b, float *sum, int n) {
  int i = blockIdx.x * blockDim.x + threadIdx.x;
  if (i < n)
    sum[i] = a[i] + b[i];
}
