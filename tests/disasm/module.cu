// One of each thing that a cubin can hold, for tests of the linker and the disassembler.
texture<float, 2> picture;
surface<void, 2> canvas;
__constant__ int weights[4] = {1, 2, 3, 4};
__device__ int values[3] = {5, 6, 7};
__device__ int zeros[100];
__device__ int *second_value = values + 1;
__device__ const int *third_weight = weights + 2;

__device__ __noinline__ int with_stack(int i) {
  volatile int scratch[20];
  scratch[i] = i;
  return scratch[3] + weights[i];
}

extern "C" __global__ void __launch_bounds__(128) kernel(char offset, int *out) {
  __shared__ int staged[5];
  staged[threadIdx.x] = *second_value + *third_weight + zeros[offset];
  __syncthreads();
  *out = with_stack(staged[offset]) + tex2D(picture, 1, 2) + (malloc(4) != nullptr);
  surf2Dwrite(1, canvas, *out, 2);
}
