// Divergence: nested loops with break, continue, return and goto, jump tables, early exit and reconvergence.
#include "conf.h"

__global__ void nested_loops(const u32 *in, u32 *out) {
  u32 x = in[GID], acc = 0;
  for (u32 i = 0; i < (x & 15); i++) {
    if ((x >> i & 3) == 0)
      continue;
    for (u32 j = 0;; j++) {
      acc = acc * 31 + (x >> j);
      if (j > (acc & 7))
        break;
      if (acc % 5 == 0)
        continue;
      if (acc % 61 == 0) {
        out[GID] = ~acc;
        return;
      }
      acc ^= i << j;
    }
    if (acc % 23 == 0)
      break;
  }
  out[GID] = acc;
}

__global__ void switch_loop(const u32 *in, u32 *out) {
  u32 x = in[GID];
  for (int step = 0; step < 12; step++) {
    switch (x >> 9 & 15) {
    case 0:
      x += 0x1357;
      break;
    case 1:
      x = x * 5 + 1; // falls through
    case 2:
      x ^= x >> 7;
      break;
    case 3:
      x = __brev(x);
      continue;
    case 4:
      while (x & 1)
        x >>= 1;
      break;
    case 5:
      x = in[x & 127] + step;
      break;
    case 6:
      x -= __popc(x) << 9;
      break;
    case 7:
      if (x & 4)
        goto done;
      x = ~x;
      break;
    case 8:
      x = x / (step + 3) + 0x80000000u;
      break;
    case 9:
    case 10:
      x = x << 11 | x >> 21;
      break;
    case 11:
      x = __umulhi(x, 0xcafef00du);
      break;
    case 12:
      out[GID] += x;
      break;
    case 13:
      x += in[step];
      break;
    default:
      x = mix(x);
    }
    x += 0x2a00;
  }
done:
  out[GID] += x;
}

// Written in PTX because the compiler is free to turn a switch into comparisons.
__global__ void jump_table(const u32 *in, u32 *out) {
  u32 x = in[GID];
#pragma unroll 1
  for (u32 step = 0; step < 4 + (x & 3); step++)
    asm volatile("{ table: .branchtargets L0, L1, L2, L3, L1, L4; brx.idx %1, table;"
                 "L0: add.u32 %0,%0,0x1357; bra End;"
                 "L1: mul.lo.u32 %0,%0,77;"
                 "L2: xor.b32 %0,%0,0x5a5a1234; bra End;"
                 "L3: brev.b32 %0,%0; bra End;"
                 "L4: not.b32 %0,%0;"
                 "End: }"
                 : "+r"(x)
                 : "r"(mix(x) % 6));
  out[GID] = x;
}

// A loop with two entry points.
__global__ void irreducible(const u32 *in, u32 *out) {
  u32 x = in[GID], budget = 3 + x % 19;
  if (x & 64)
    goto second;
first:
  x = x * 3 + in[x & 63];
  if (--budget == 0) {
    out[GID] = x;
    return;
  }
second:
  x ^= x >> 5;
  if (x & 2)
    goto first;
  x += 0x61c88647u;
  if (--budget)
    goto second;
  out[GID] = x + 1;
}

// After divergent loops the threads exchange results across barriers.
__global__ void reconverge(const u32 *in, u32 *out) {
  __shared__ u32 s[96];
  u32 x = in[GID];
  for (int round = 0; round < 4; round++) {
    if (x & 8) {
      do
        x = mix(x + 1);
      while (x & 3);
    } else if (x & 16) {
      x = in[x % 96];
    } else {
      x += round;
    }
    s[threadIdx.x] = x;
    __syncthreads();
    x += s[(threadIdx.x + 37) % 96];
    __syncthreads();
  }
  out[GID] = x;
}

__device__ __noinline__ u32 maybe_exit(u32 x) {
  if (x % 7 == 0)
    asm volatile("exit;");
  return mix(x);
}
__global__ void exit_in_call(const u32 *in, u32 *out) {
  u32 x = in[GID];
  for (int i = 0; i < 5; i++) {
    x = maybe_exit(x);
    ((volatile u32 *)out)[GID] = x;
  }
}

int main() {
  Buf<u32> in(noise<u32>(384, 1));
#define RUN(kernel, threads)                                                                                           \
  {                                                                                                                    \
    Buf<u32> out(384);                                                                                                 \
    kernel<<<4, threads>>>(in, out);                                                                                   \
    show(#kernel "_" #threads, out);                                                                                   \
  }
  RUN(nested_loops, 96)
  RUN(nested_loops, 45)
  RUN(switch_loop, 96)
  RUN(switch_loop, 1)
  RUN(jump_table, 96) RUN(jump_table, 33) RUN(irreducible, 96) RUN(reconverge, 96) RUN(exit_in_call, 77)
}
