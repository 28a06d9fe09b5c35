// Operation tables: each OP becomes one kernel and one output line, "name edge=HASH all=HASH".
// Every type has 1024 inputs, of which the first 32 are edge values. OP1 applies an expression of `a` to all
// of them; OP applies an expression of `a`, `b`, `c` to every pair among the first 64. The edge hash covers
// only the results whose `a` and `b` are both edge values.
#pragma once
#include "conf.h"

inline u64 draw(u32 i) { return (u64)mix(2 * i + 1) << 32 | mix(2 * i + 2); }
template <class T> vector<T> inputs() { // integers
  const int W = 8 * sizeof(T);
  const u64 top = 1ull << (W - 1), mid = 1ull << (W / 2);
  const u64 edge[32] = {0,
                        1,
                        2,
                        3,
                        7,
                        8,
                        16,
                        31,
                        32,
                        33,
                        63,
                        64,
                        127,
                        128,
                        255,
                        256,
                        ~0ull,
                        ~1ull,
                        ~31ull,
                        top,
                        top - 1,
                        top + 1,
                        mid,
                        mid - 1,
                        mid / 2,
                        0 - mid,
                        0x800000,
                        0x1000001,
                        0x5555555555555555,
                        0xaaaaaaaaaaaaaaaa,
                        0x807f00ff7f80ff01,
                        0x80007fff7fff8000};
  vector<T> v(edge, edge + 32);
  for (u32 i = 32; i < 1024; i++) {
    u64 r = draw(i) >> (i % 2 ? 0 : 64 - W + mix(i) % W);
    v.push_back((T)(i % 6 ? r : 0 - r));
  }
  return v;
}
// Floats with M mantissa bits and exponent bias B: edges, then any exponent, near one, ties, huge and tiny values.
template <class F, class U, int M, int B> vector<F> float_inputs() {
  const U sign = (U)1 << (8 * sizeof(U) - 1), unit = (U)1 << M, one = B * unit, inf = (2 * B + 1) * unit;
  const U edge[16] = {0,
                      1,
                      unit - 1,
                      unit,
                      one,
                      one + 1,
                      one - 1,
                      one - unit,
                      one + unit / 2,
                      one + unit + unit / 4,
                      (B - M - 1) * unit,
                      (B + 31) * unit,
                      (B + 63) * unit,
                      inf - 1,
                      inf,
                      inf + unit / 2};
  vector<F> v;
  for (U e : edge) {
    v.push_back(bits<F>(e));
    v.push_back(bits<F>(U(e | sign)));
  }
  for (u32 i = 32; i < 1024; i++) {
    U m = (U)draw(i) & (sign | (unit - 1)), r = mix(i);
    const U exponent[8] = {r % (2 * B + 1), B - 2 + r % 5,   B - 2 + r % 5, B + r % 9,
                           B - 26 + r % 44, B + 14 + r % 52, r % 3,         B - 126 + r % 8};
    if (i % 8 == 3)
      m &= ~((unit >> (1 + r % 9)) - 1);
    if (i % 16 == 4)
      m &= ~((unit >> 11) - 1);
    if (i % 16 == 1 && M > 24)
      m &= ~((unit >> 24) - 1);
    v.push_back(bits<F>(U(m | exponent[i % 8] * unit)));
  }
  return v;
}
template <> inline vector<float> inputs() { return float_inputs<float, u32, 23, 127>(); }
template <> inline vector<double> inputs() { return float_inputs<double, u64, 52, 1023>(); }

template <class R, class T> void run_op(const char *name, void (*kernel)(const T *, R *), bool unary) {
  static const vector<T> host = inputs<T>();
  Buf<T> in(host);
  Buf<R> out(unary ? 1024 : 4096);
  kernel<<<out.n / 64, 64>>>(in, out);
  vector<R> r = out.get();
  u64 edge = 1;
  for (int row = 0; row < (unary ? 1 : 32); row++)
    edge = digest(&r[row * 64], 32, edge);
  printf("%s edge=%08x all=%016llx\n", name, (u32)edge, digest(r.data(), r.size()));
}
static vector<void (*)()> op_table;
struct AddOp {
  AddOp(void (*f)()) { op_table.push_back(f); }
};
inline int run_ops() {
  for (auto f : op_table)
    f();
  return 0;
}

#define OP1(R, T, name, ...)                                                                                           \
  __global__ void op_##name(const T *v, R *out) {                                                                      \
    T a = v[GID];                                                                                                      \
    out[GID] = (__VA_ARGS__);                                                                                          \
  }                                                                                                                    \
  static AddOp add_##name([] { run_op(#name, op_##name, true); });
#define OP(R, T, name, ...)                                                                                            \
  __global__ void op_##name(const T *v, R *out) {                                                                      \
    T a = v[blockIdx.x], b = v[threadIdx.x],                                                                           \
      c __attribute__((unused)) = v[(blockIdx.x * 5 + threadIdx.x * 3 + 1) & 63];                                      \
    out[GID] = (__VA_ARGS__);                                                                                          \
  }                                                                                                                    \
  static AddOp add_##name([] { run_op(#name, op_##name, false); });
// Inline PTX as an expression of type R, whose result is %0.
#define PTX(R, constraint, text, ...)                                                                                  \
  ({                                                                                                                   \
    R r_;                                                                                                              \
    asm(text : constraint(r_) : __VA_ARGS__);                                                                          \
    r_;                                                                                                                \
  })
