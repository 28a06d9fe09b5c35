// A loop of one kind of operation, to find those that the simulator is slow at. Argument: its name, or none for the
// list.
#include "common.h"
#include <string.h>

enum { BLOCKS = 64, BLOCK = 256, ROUNDS = 1024, WORDS = 4 * BLOCK };

__constant__ unsigned table[BLOCK];

// Each has a name, the type of x, and the next x. They may use the thread t, the round n, and a value y of x's type.
#define OPERATIONS(X)                                                                                                  \
  X(iadd, unsigned, (x ^ n) + y)                                                                                       \
  X(imad, unsigned, x *x + y)                                                                                          \
  X(imad_high, unsigned, __umulhi(x, y) + n)                                                                           \
  X(add_64, unsigned long long, (x ^ n) + y)                                                                           \
  X(multiply_64, unsigned long long, x *x + y)                                                                         \
  X(shift_64, unsigned long long, (x << (n & 63)) ^ y)                                                                 \
  X(compare_64, long long, x < y ? x + n : y - x)                                                                      \
  X(divide, unsigned, (x + y) / (n + 1))                                                                               \
  X(minimum, int, min(x + n, y))                                                                                       \
  X(population, unsigned, __popc(x + y))                                                                               \
  X(leading_zeros, unsigned, __clz(x + n))                                                                             \
  X(reverse_bits, unsigned, __brev(x + y))                                                                             \
  X(permute, unsigned, __byte_perm(x, y, n))                                                                           \
  X(ffma, float, x * 0.5f + y)                                                                                         \
  X(saturate, float, __saturatef(x * 0.5f + y))                                                                        \
  X(round_down, float, __fmaf_rd(x, 0.5f, y))                                                                          \
  X(fmin, float, fminf(x + 1, y))                                                                                      \
  X(fcompare, float, x < y ? x + 1 : y * 0.5f)                                                                         \
  X(fdivide, float, y / (x + 1))                                                                                       \
  X(sqrt, float, sqrtf(x + y))                                                                                         \
  X(exp, float, __expf(-x))                                                                                            \
  X(log, float, __logf(x + y))                                                                                         \
  X(sin, float, __sinf(x + y))                                                                                         \
  X(to_integer, float, (int)(x * 0.5f) + y)                                                                            \
  X(from_unsigned, float, (float)(__float_as_uint(x) >> 8))                                                            \
  X(floor, float, floorf(x * 0.5f + y))                                                                                \
  X(dfma, double, x * 0.5 + y)                                                                                         \
  X(dmin, double, fmin(x + 1, y))                                                                                      \
  X(dcompare, double, x < y ? x + 1 : y * 0.5)                                                                         \
  X(ddivide, double, y / (x + 1))                                                                                      \
  X(dsqrt, double, sqrt(x + y))                                                                                        \
  X(to_single, double, (float)(x * 0.5) + y)                                                                           \
  X(shuffle, unsigned, __shfl_xor_sync(~0u, x, 1) + y)                                                                 \
  X(vote, unsigned, __ballot_sync(~0u, x & 1) + y)                                                                     \
  X(constant, unsigned, x + table[n % BLOCK])                                                                          \
  X(constant_scattered, unsigned, x + table[(t + n) % BLOCK])                                                          \
  X(shared_scattered, unsigned, shared[x % WORDS] + y)                                                                 \
  X(shared_store_scattered, unsigned, shared[(t * 7 + n) % WORDS] = x + y)                                             \
  X(shared_atomic, unsigned, atomicAdd((unsigned *)shared + t, x))                                                     \
  X(global_scattered, unsigned, global[x % WORDS] + y)                                                                 \
  X(global_store_scattered, unsigned, global[(t * 7 + n) % WORDS] = x + y)                                             \
  X(global_64, unsigned long long, ((volatile unsigned long long *)global)[t] += x)                                    \
  X(global_128, unsigned, turn((uint4 *)global + (t ^ (n & 128)), x))                                                  \
  X(global_atomic, unsigned, atomicAdd((unsigned *)global + t, x))                                                     \
  X(local, unsigned, local[x % 16] += y)

__device__ unsigned turn(uint4 *words, unsigned next) {
  uint4 old = *words;
  *words = make_uint4(old.y, old.z, old.w, next);
  return old.x;
}

#define KERNEL(name, Type, next)                                                                                       \
  __global__ void run_##name(volatile unsigned *global) {                                                              \
    __shared__ volatile unsigned shared[WORDS];                                                                        \
    unsigned t = threadIdx.x, local[16] = {};                                                                          \
    Type x = t, y = global[t] + t + 1;                                                                                 \
    _Pragma("unroll 16") for (int n = 0; n < ROUNDS; n++) x = next;                                                    \
    global[t] = x + local[0] + shared[t];                                                                              \
  }
OPERATIONS(KERNEL)

int main(int argc, char **argv) {
#define ROW(name, Type, next) {#name, run_##name},
  struct {
    const char *name;
    void (*kernel)(volatile unsigned *);
  } operations[] = {OPERATIONS(ROW)};
  static unsigned zeros[WORDS];
  for (auto operation : operations) {
    if (argc == 1) {
      puts(operation.name);
    } else if (strcmp(argv[1], operation.name) == 0) {
      operation.kernel<<<BLOCKS, BLOCK>>>(to_device(zeros, WORDS));
      CHECK(cudaDeviceSynchronize());
      return verdict(operation.name, cudaGetLastError() != cudaSuccess);
    }
  }
  if (argc > 1)
    printf("FAIL there is no operation %s\n", argv[1]);
  return argc > 1;
}
