// Irregular control flow, and function pointers that travel between kernels. The host works out the same values.
#include "conf.h"
#define BOTH __host__ __device__
const int N = 160;

BOTH u32 loops_with_jumps(u32 x) {
  u32 sum = 0;
  for (u32 i = 0; i < (x & 7) + 1; i++) {
    if ((x >> i & 3) == 0)
      continue;
    for (u32 j = 0;; j++) {
      x = mix(x);
      if (x % 11 == 0)
        goto next;
      if (x % 37 == 0)
        return sum ^ 0x55;
      if (x % 3 == 0)
        continue;
      sum = sum * 3 + j;
      if (j > 4)
        break;
    }
    sum += 1000;
  next:
    sum ^= i;
  }
  return sum;
}

BOTH u32 two_entries(u32 x) {
  u32 steps = x >> 8 & 15;
  if (x & 1)
    goto middle;
top:
  x = x * 5 + 1;
middle:
  x ^= x >> 7;
  if (steps--)
    goto top;
  return x;
}

BOTH u32 machine(u32 x) {
  for (u32 state = x % 9, steps = 0; steps < 20; steps++) {
    switch (state) {
    case 0:
      x += 17; // and on
    case 1:
      x = mix(x);
      state = x % 9;
      break;
    case 2:
      state = 7;
      continue;
    case 3:
      if (x & 64)
        return x;
      state = 0;
      break;
    case 4:
      while (x % 5)
        x = x * 3 / 4;
      state = 1;
      break;
    case 5:
      x = ~x;
      state = 8;
      break;
    case 6:
      x /= steps + 1;
      state = 2;
      break;
    case 7:
      x ^= 0xabcdef;
      state = x & 2 ? 3 : 5;
      break;
    default:
      state = 4;
    }
    x += steps;
  }
  return x;
}

BOTH __noinline__ u32 ackermann(u32 m, u32 n) {
  return !m ? n + 1 : !n ? ackermann(m - 1, 1) : ackermann(m - 1, ackermann(m, n - 1));
}
BOTH u32 recursion(u32 x) { return ackermann(x % 3, x >> 4 & 3); }

typedef u32 (*Function)(u32);
__global__ void choose(Function *chosen) {
  const Function all[] = {loops_with_jumps, two_entries, machine, recursion};
  chosen[GID] = all[mix(GID) % 4];
}
__global__ void call_chosen(const Function *chosen, u32 *out) { out[GID] = chosen[GID](mix(GID + 7)); }
__global__ void call_chosen_twice(const Function *chosen, u32 *out) {
  if (GID % 5 == 0)
    return;
  out[GID] = chosen[N - 1 - GID](chosen[GID](GID));
}
template <int Which> __global__ void inlined(u32 *out) {
  u32 x = mix(GID + 7);
  out[GID] = Which == 0 ? loops_with_jumps(x) : Which == 1 ? two_entries(x) : Which == 2 ? machine(x) : recursion(x);
}

int main() {
  const Function all[] = {loops_with_jumps, two_entries, machine, recursion};
  void (*kernels[])(u32 *) = {inlined<0>, inlined<1>, inlined<2>, inlined<3>};
  const char *names[] = {"loops_with_jumps", "two_entries", "machine", "recursion"};
  Buf<u32> out(N);
  vector<u32> want(N);
  for (int k = 0; k < 4; k++) {
    kernels[k]<<<2, N / 2>>>(out);
    for (int i = 0; i < N; i++)
      want[i] = all[k](mix(i + 7));
    verdict(names[k], out.get() == want);
  }
  Buf<Function> chosen(N);
  choose<<<2, N / 2>>>(chosen);
  call_chosen<<<2, N / 2>>>(chosen, out);
  for (int i = 0; i < N; i++)
    want[i] = all[mix(i) % 4](mix(i + 7));
  verdict("pointers_from_another_kernel", out.get() == want);
  call_chosen_twice<<<2, N / 2>>>(chosen, out);
  for (int i = 0; i < N; i++)
    if (i % 5)
      want[i] = all[mix(N - 1 - i) % 4](all[mix(i) % 4](i));
  verdict("pointers_after_exits", out.get() == want);
}
