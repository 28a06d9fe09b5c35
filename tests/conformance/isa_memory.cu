// Loads and stores of every width in global, shared, local and constant memory, generic pointers and cache hints.
#include "conf.h"
const int N = 64;
__constant__ uint4 table[N];

template <class T> __device__ u64 fold(T x) { return (u64)x; }
__device__ u64 fold(uchar4 v) { return v.x + 3 * v.y + 5 * v.z + 7 * v.w; }
__device__ u64 fold(short2 v) { return (u64)(v.x * 3 + v.y); }
__device__ u64 fold(uint2 v) { return v.x * 3ull + v.y; }
__device__ u64 fold(uint4 v) { return v.x + 3ull * v.y + 5ull * v.z + 7ull * v.w; }
template <class T> __device__ __noinline__ T load_generic(const T *p) { return *p; }
template <class T> __device__ __noinline__ void store_generic(T *p, T v) { *p = v; }

template <class T> __global__ void widths(const T *__restrict__ in, T *copy, const u32 *pick, u64 *out) {
  __shared__ T shared[N];
  T local[8];
  u32 t = threadIdx.x, r = pick[t];
  copy[N - 1 - t] = shared[t] = in[t];
  for (int i = 0; i < 8; i++)
    local[(i + r) & 7] = in[(t + i) % N];
  __syncthreads();
  out[t] = fold(copy[r % N]);
  out[N + t] = fold(__ldg(in + r % N));
  out[2 * N + t] = fold(shared[r % N]);
  out[3 * N + t] = fold(local[r >> 8 & 7]);
  out[4 * N + t] = fold(((const T *)table)[r % N]);
  __syncthreads();
  T *p = r % 3 == 0 ? &copy[t] : r % 3 == 1 ? &shared[t] : &local[r >> 4 & 7];
  u64 before = fold(load_generic(p));
  store_generic(p, in[r >> 12 & 63]);
  out[5 * N + t] = before + 3 * fold(copy[t]) + 5 * fold(shared[t]) + 7 * fold(local[r >> 4 & 7]);
}

__global__ void spaces_and_hints(u32 *data, u32 *out) {
  __shared__ u32 shared[N];
  u32 local[2] = {1, 2}, t = threadIdx.x;
  const u32 *all[3] = {data + t, shared + t, local + (t & 1)};
  const u32 *p = all[data[t] % 3];
  out[t] = __isGlobal(p) | __isShared(p) << 1 | __isLocal(p) << 2;
  asm volatile("prefetch.global.L2 [%0];" ::"l"(__cvta_generic_to_global(data + t)));
  out[N + t] =
      __ldca(data + t) + 3 * __ldcg(data + N + t) + 5 * __ldcs(data + 2 * N + t) + 7 * __ldcv(data + 3 * N + t);
  __stcg(out + 2 * N + t, t * 3);
  __stwt(out + 3 * N + t, ((volatile u32 *)data)[t]);
}

template <class T> void run(const char *type, const Buf<u32> &data) {
  Buf<u32> copy(4 * N), pick(noise<u32>(N, 4));
  Buf<u64> out(6 * N);
  widths<T><<<1, N>>>((const T *)data.p, (T *)copy.p, pick, out);
  vector<u64> v = out.get();
  const char *space[] = {"global", "ldg", "shared", "local", "constant", "generic"};
  for (int i = 0; i < 6; i++) {
    printf("%s_", type);
    show(space[i], &v[i * N], N);
  }
  printf("%s_", type);
  show("stored", copy);
}

int main() {
  Buf<u32> data(noise<u32>(4 * N, 3)), out(4 * N);
  CK(cudaMemcpyToSymbol(table, noise<u32>(4 * N, 5).data(), sizeof table));
#define RUN(T) run<T>(#T, data);
  RUN(u8)
  RUN(s8)
  RUN(u16)
  RUN(s16)
  RUN(u32) RUN(s32) RUN(u64) RUN(uchar4) RUN(short2) RUN(uint2) RUN(uint4) spaces_and_hints<<<1, N>>>(data, out);
  show_rows({"address_space", "load_hints", "store_cg", "store_wt"}, out);
}
