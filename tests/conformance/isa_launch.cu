// Kernel arguments of mixed size and alignment, three-dimensional launches, and initialised device symbols.
#include "conf.h"

struct Mixed {
  s8 a;
  double b;
  u16 c[3];
  float4 d;
  u8 e;
};
struct Large {
  u32 word[900];
};
__constant__ s16 primes[6] = {2, -3, 5, -7, 11, -13};
__constant__ Mixed preset = {-5, 2.5, {7, 8, 9}, {1, 2, 3, 4}, 200};
__constant__ u32 big_table[12000];
__device__ u64 counter = 0x1122334455667788ull;
__device__ int zeroed[32];
__device__ int targets[3] = {100, 200, 300};
__device__ int *pointer = &targets[1];
__device__ const char *greeting = "kepler";

__device__ s64 total(const Mixed &m, int i) {
  return m.a + (s64)(m.b * 2) + m.c[i % 3] + (s64)m.d.x * 3 + (s64)m.d.w + m.e;
}

__global__ void scalars(s8 a, u64 b, u8 c, s16 d, double e, bool f, float g, u16 h, int3 i, char j, longlong2 k,
                        s64 *out) {
  s64 all[] = {a, (s64)b, c, d, __double_as_longlong(e), f, __float_as_int(g), h, i.x, i.y, i.z, j, k.x, k.y};
  out[threadIdx.x] = all[threadIdx.x];
}
__global__ void by_value(u8 pad, Mixed m, s64 *out) {
  m.c[threadIdx.x % 3] += pad;
  out[threadIdx.x] = total(m, threadIdx.x / 3);
}
__global__ void large_argument(Large l, s64 *out) { out[threadIdx.x] = l.word[899 - threadIdx.x * 29]; }

__global__ void geometry(u32 *out) {
  u32 block = (blockIdx.z * gridDim.y + blockIdx.y) * gridDim.x + blockIdx.x, lane;
  u32 thread = (threadIdx.z * blockDim.y + threadIdx.y) * blockDim.x + threadIdx.x;
  asm("mov.u32 %0,%%laneid;" : "=r"(lane));
  out[block * blockDim.x * blockDim.y * blockDim.z + thread] =
      mix(threadIdx.x | threadIdx.y << 10 | threadIdx.z << 20) +
      mix(blockIdx.x ^ blockIdx.y << 11 ^ blockIdx.z << 22) * 3 + gridDim.z * 64 + lane;
}

__global__ void symbols(s64 *out) {
  int t = threadIdx.x;
  out[t] = primes[t % 6] * 1000 + total(preset, t);
  out[32 + t] = big_table[11999 - t * 380];
  out[64 + t] = pointer[t % 3 - 1] + zeroed[t] + greeting[t % 7];
  zeroed[t] += t;
  if (t == 0)
    counter += 0x100000001ull;
}

int main() {
  Buf<s64> out(32), rows(96);
  scalars<<<1, 14>>>(-3, 0xfedcba9876543210ull, 250, -30000, -0.1, true, 1e-40f, 65000, make_int3(1, -2, 3), 'k',
                     make_longlong2(-9, 1ll << 50), out);
  show("scalar_arguments", out);
  by_value<<<1, 32>>>(9, Mixed{-100, 1e6, {1, 60000, 3}, {-8, 0, 0, 64}, 255}, out);
  show("struct_argument", out);
  Large large;
  for (int i = 0; i < 900; i++)
    large.word[i] = mix(i);
  large_argument<<<1, 31>>>(large, out);
  show("large_argument", out);

  const dim3 shapes[][2] = {{{3, 4, 5}, {5, 3, 7}},
                            {{1, 1, 9}, {1, 1, 64}},
                            {{2, 1, 1}, {8, 16, 8}},
                            {{1, 300, 1}, {1, 3, 1}},
                            {{2100, 1, 1}, {1, 1, 1}}};
  for (auto &s : shapes) {
    Buf<u32> cells(s[0].x * s[0].y * s[0].z * s[1].x * s[1].y * s[1].z);
    geometry<<<s[0], s[1]>>>(cells);
    printf("grid_%ux%ux%u_", s[0].x, s[0].y, s[0].z);
    show("cells", cells);
  }

  CK(cudaMemcpyToSymbol(big_table, noise<u32>(12000, 10).data(), sizeof big_table));
  symbols<<<1, 32>>>(rows);
  show_rows({"constant_initialised", "constant_large", "device_initialised"}, rows);
  s16 patch[2] = {17, -19};
  CK(cudaMemcpyToSymbol(primes, patch, sizeof patch, 3 * sizeof(s16)));
  symbols<<<1, 32>>>(rows);
  show_rows({"constant_patched", "constant_kept", "device_persisted"}, rows);
  u64 value;
  CK(cudaMemcpyFromSymbol(&value, counter, sizeof value));
  printf("counter %016llx\n", value);
}
