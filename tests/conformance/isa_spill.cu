// Register spills and dynamically indexed local arrays under a tight register limit.
// nvcc: -maxrregcount=16
#include "conf.h"
const int N = 192;

// Keeps K values live across a loop whose length differs between threads.
template <class T, int K> __global__ void many_live(const u32 *in, u64 *out) {
  T v[K];
#pragma unroll
  for (int i = 0; i < K; i++)
    v[i] = (T)in[(GID + i) % N] * (T)0x100000001b3ull;
  for (u32 round = 0; round < 2 + (in[GID] & 3); round++) {
#pragma unroll
    for (int i = 0; i < K; i++)
      v[i] += (v[(i + 7) % K] ^ (v[(i + 1) % K] >> 3)) * 5;
  }
  u64 sum = 0;
#pragma unroll
  for (int i = 0; i < K; i++)
    sum = sum * 33 + v[i];
  out[GID] = sum;
}

// Keeps more conditions live than there are predicate registers.
__global__ void many_predicates(const u32 *in, u64 *out) {
  bool p[14];
  u32 x = in[GID];
#pragma unroll
  for (int i = 0; i < 14; i++)
    p[i] = in[(GID + i + 1) % N] > x;
  for (u32 round = 0; round < 3 + (in[0] & 3); round++) {
#pragma unroll
    for (int i = 0; i < 14; i++) {
      if (p[i])
        x = x * 3 + i;
      p[i] = p[(i + 5) % 14] != (x % 8 > 2);
    }
  }
  out[GID] = x;
}

__global__ void local_sort(const u32 *in, u64 *out) {
  s16 a[40];
  int n = 8 + in[GID] % 33;
  for (int i = 0; i < n; i++) {
    s16 x = (s16)in[(GID * 3 + i) % N];
    int j = i;
    for (; j > 0 && a[j - 1] > x; j--)
      a[j] = a[j - 1];
    a[j] = x;
  }
  u64 sum = 0;
  for (int i = 0; i < n; i++)
    sum = sum * 31 + a[i];
  out[GID] = sum;
}

// A frame of several kilobytes per thread.
__global__ void big_frame(const u32 *in, u64 *out) {
  u32 a[1024], x = in[GID];
  for (u32 i = 0; i < 64; i++)
    a[(x + i * 16) & 1023] = x ^ i;
  u64 sum = 0;
  for (u32 i = 0; i < 16; i++)
    sum = sum * 7 + a[(x + in[i] * 16) & 1023];
  out[GID] = sum;
}

int main() {
  Buf<u32> in(noise<u32>(N, 6));
  Buf<u64> out(N);
  many_live<u32, 48><<<2, N / 2>>>(in, out);
  show("spill32", out);
  many_live<u64, 30><<<2, N / 2>>>(in, out);
  show("spill64", out);
  many_predicates<<<2, N / 2>>>(in, out);
  show("predicates", out);
  local_sort<<<2, N / 2>>>(in, out);
  show("local_sort", out);
  big_frame<<<2, N / 2>>>(in, out);
  show("big_frame", out);
}
