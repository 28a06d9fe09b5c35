// Generic pointers that reach a different space in each lane, and the address patterns that are moved as blocks.
#include "conf.h"
const int THREADS = 96, CELLS = 512;
__constant__ u32 table[64];

template <class T> __device__ __noinline__ T swap_through(volatile T *p, T value) {
  T old = *p;
  *p = value;
  return old;
}
template <class T> __global__ void any_space(T *global, u64 *out) {
  __shared__ T shared[THREADS];
  T local[4];
  for (int i = 0; i < 4; i++)
    local[i] = mix(threadIdx.x * 4 + i);
  shared[threadIdx.x] = mix(~threadIdx.x);
  u32 choice = mix(threadIdx.x + 1);
  T *p = choice % 3 == 0 ? &global[threadIdx.x] : choice % 3 == 1 ? &shared[threadIdx.x] : &local[choice >> 8 & 3];
  u64 sum = swap_through<T>(p, choice) + 2 * __isShared(p) + 4 * __isLocal(p) + 8 * __isGlobal(p);
  out[threadIdx.x] = sum * 31 + shared[threadIdx.x] + local[0] + local[1] + local[2] + local[3] + global[threadIdx.x];
}

__device__ __noinline__ u32 read_generic(const u32 *p) { return *p; }
__global__ void constant_through_pointer(const u32 *global, u64 *out) {
  out[threadIdx.x] = read_generic(threadIdx.x & 1 ? &table[threadIdx.x % 64] : &global[threadIdx.x]);
}

__device__ int cell(int pattern, int t) {
  const int cells[] = {
      t, t + 1, t % 16 + t / 16 * 40, t / 16, 5, THREADS - t, t ^ 1, t * 5, t < 20 ? t : t + 7, CELLS - THREADS + t};
  return cells[pattern];
}
// Every pattern under every mask, from global to shared memory and back.
template <class T> __global__ void patterns(const T *in, T *out) {
  __shared__ T shared[CELLS];
  const u32 masks[] = {FULL, 0xffff, 0xffff0000, 0x80000000, 0x00ffff00, 0x55555555, 0xfffffffe};
  const int t = threadIdx.x, pattern = blockIdx.x;
  for (int i = t; i < CELLS; i += THREADS)
    shared[i] = in[CELLS - 1 - i];
  __syncthreads();
  bool active = masks[blockIdx.y] >> t % 32 & 1;
  if (active)
    shared[cell(pattern, t)] = in[cell(pattern, t)];
  __syncthreads();
  out += (blockIdx.y * gridDim.x + pattern) * CELLS;
  if (active)
    out[cell(pattern, t)] = shared[cell((pattern + 1) % gridDim.x, t) * (pattern != 3 && pattern != 4)];
}

template <class T> void run_any_space(const char *name) {
  Buf<T> global(noise<T>(THREADS, 3));
  Buf<u64> out(THREADS);
  any_space<<<1, THREADS>>>(global.p, out);
  show(name, out);
}

template <class T> void run_patterns(const char *name) {
  Buf<u8> in(noise<u8>(CELLS * sizeof(T), 4)), out(70 * CELLS * sizeof(T));
  patterns<<<dim3(10, 7), THREADS>>>((T *)in.p, (T *)out.p);
  show(name, out);
}

int main() {
  run_any_space<s8>("any_space_s8");
  run_any_space<u16>("any_space_u16");
  run_any_space<u32>("any_space_u32");
  run_any_space<u64>("any_space_u64");
  run_patterns<u8>("patterns_1");
  run_patterns<u16>("patterns_2");
  run_patterns<u32>("patterns_4");
  run_patterns<u64>("patterns_8");
  run_patterns<uint4>("patterns_16");
  CK(cudaMemcpyToSymbol(table, noise<u32>(64, 5).data(), sizeof table));
  Buf<u32> global(noise<u32>(THREADS, 6));
  Buf<u64> out(THREADS);
  constant_through_pointer<<<1, THREADS>>>(global, out);
  show("constant_through_pointer", out);
}
