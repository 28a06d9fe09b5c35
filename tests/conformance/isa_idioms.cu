// Expressions that the compiler folds into modifiers: negated products, flag tests, packed predicates, narrow types.
#include "ops.h"
#define CVT(R, out, op, in, x) PTX(R, out, op " %0,%1;", in(x))
#define NUM (a == a ? a : 0)
#define NARROW(to, from) OP1(u32, u32, to##_##from, CVT(u32, "=r", "cvt." #to "." #from, "r", a))
#define CLAMPED(to, from) OP1(u32, u32, to##_##from##_sat, CVT(u32, "=r", "cvt.sat." #to "." #from, "r", a))

__device__ u16 tidy_half(u16 x) { return (x & 0x7fff) > 0x7c00 ? 0x7e00 : x; }
__device__ float unsigned_zero(float x) { return __float_as_uint(x) == 0x80000000u ? 0.0f : x; }

// More conditions than there are predicates stay live across a loop.
__device__ u32 many_conditions(u32 a, u32 b, u32 c) {
  bool flags[12];
#pragma unroll
  for (int i = 0; i < 12; i++)
    flags[i] = (a >> i & 7) < (b >> i & 7);
#pragma unroll 1
  for (u32 round = 0; round < (a & 3) + 1; round++) {
#pragma unroll
    for (int i = 0; i < 12; i++)
      if (flags[i])
        c = c * 3 + i;
  }
  return c;
}
__device__ u32 bit_tests(u32 a, u32 b) {
#pragma unroll
  for (int i = 0; i < 7; i++)
    if (a >> i & 1)
      b = b * 5 + i;
  return b;
}

OP(u32, u32, less_high_u, c - __umulhi(a, b))
OP(s32, s32, less_high_s, (u32)c - __mulhi(a, b))
OP(u32, u32, high_less, __umulhi(a, b) - c)
OP(u32, u32, high_of_negated, __umulhi(0 - a, b) + __mulhi(a, 0 - c))
OP(u64, u32, less_wide_u, (u64)c * 77777777777ull - (u64)a * b)
OP(u64, s32, less_wide_s, (u64)c * 77777777777ull - (u64)((s64)a * b))
OP(u64, u32, wide_less, (u64)a *b - ((u64)c << 20))
OP(u64, u64, less_product, c - a * b)
OP(u64, u64, scaled_less, c - (a << 4) - ((u64)(u32)b << 3))
OP(u32, u32, both_negated, 0 - a - b)
OP(u32, u32, plus_one, a + b + 1)
OP(u32, u32, product_plus_one, a *b + c + 1)
OP(u32, u32, mixed_high, ((s64)(s32)a * (s64)(u64)b) >> 32)
OP(u32, u32, mul24_high, PTX(u32, "=r", "mul24.hi.s32 %0,%1,%2;", "r"(a), "r"(b)))
OP(u32, u32, mad24_high_sat, PTX(u32, "=r", "mad24.hi.sat.s32 %0,%1,%2,%3;", "r"(a), "r"(b), "r"(c)))
OP(u32, u32, carry_out, (a + b < a) + 2 * (a - c > a))
OP(u64, u64, wide_product, (u64)(((unsigned __int128)a * b + c) >> 61))
OP(u64, s64, wide_compare, ((__int128)a * b < (__int128)c * c) + (u64)((__int128)a * c >> 70))
OP(u32, s64, signs, (a < 0) + 2 * (b <= 0) + 4 * ((s64)((u64)a - c) > 0) + 8 * (a == 0 || c > 5))
OP(u64, s64, clamp_wide, max(min(a, 1000000000000ll), b))
OP(u32, s32, absolute_difference, (u32)abs(a / 2 - b / 2) + (u32)-abs(c / 2))
OP(u32, u32, many_conditions, many_conditions(a, b, c))
OP(u32, u32, bit_tests, bit_tests(a, b))
OP(u32, u32, nth_set_bit, __fns(a, b & 31, (s32)(c % 9) - 4))
OP(u32, u16, halves, (u16)(a *b) + ((s16)a >> (c & 15)) + (u32)max((s16)b, (s16)c))
OP(u32, u16, bytes, (u8)a / ((u8)b | 1) + (s8)a % ((s8)c | 1) * 256)
NARROW(s32, s8)
NARROW(u32, s8)
NARROW(s32, u16)
NARROW(s16, s8)
NARROW(u16, s8)
NARROW(s8, u32)
NARROW(u8, s16)
CLAMPED(u16, s32)
CLAMPED(s8, u32)
CLAMPED(s16, u16)
CLAMPED(u8, s8)
CLAMPED(u32, s16)
OP1(u64, u64, u64_s64_sat, CVT(u64, "=l", "cvt.sat.u64.s64", "l", a))
OP1(u32, float, f32_u16, CVT(u32, "=r", "cvt.rpi.u16.f32", "f", NUM))
OP1(u32, double, f64_s16, CVT(u32, "=r", "cvt.rni.s16.f64", "d", NUM))
OP1(u32, double, f64_u8, CVT(u32, "=r", "cvt.rmi.u8.f64", "d", NUM))
OP1(u64, float, f32_s64_ftz, CVT(u64, "=l", "cvt.rmi.ftz.s64.f32", "f", NUM))
OP1(u64, u16, f16_s64, CVT(u64, "=l", "cvt.rzi.s64.f16", "h", (u16)((a & 0x7fff) > 0x7c00 ? 0 : a)))
OP1(u16, u64, u64_f16, CVT(u16, "=h", "cvt.rz.f16.u64", "l", a))
OP1(u16, u32, s8_f16, CVT(u16, "=h", "cvt.rn.f16.s8", "r", a))
OP1(u16, u16, f16_floor, tidy_half(CVT(u16, "=h", "cvt.rmi.f16.f16", "h", a)))
OP1(u16, double, f64_f16_up, tidy_half(CVT(u16, "=h", "cvt.rp.f16.f64", "d", a)))
OP1(double, u16, f16_f64, CVT(double, "=d", "cvt.f64.f16", "h", a))
OP1(double, float, f32_f64_ftz, CVT(double, "=d", "cvt.ftz.f64.f32", "f", a))
OP1(float, double, f64_f32_ftz, CVT(float, "=f", "cvt.rz.ftz.f32.f64", "d", a))
OP1(float, double, f64_f32_sat, unsigned_zero(CVT(float, "=f", "cvt.rn.sat.f32.f64", "d", a)))
OP1(float, float, ceil_ftz, CVT(float, "=f", "cvt.rpi.ftz.f32.f32", "f", a))
OP1(float, u32, s32_f32_sat, CVT(float, "=f", "cvt.rn.sat.f32.s32", "r", a))
OP1(float, s32, negated_to_float, (float)(0 - (a >> 1)) + (float)abs(a >> 2))
OP1(float, u32, least_negated_to_float, __int2float_rn(0 - a))
OP1(float, u32, unsigned_negated_to_float, __uint2float_rz(0 - a))
OP1(double, u32, least_absolute_to_double, __int2double_rn(PTX(s32, "=r", "abs.s32 %0,%1;", "r"(a))))
OP1(s32, float, negated_to_int, __float2int_rd(-fabsf(NUM)))
OP1(double, float, negated_to_double, (double)-a)
OP1(u32, float, nan_to_integers, a != a ? __float2uint_rz(a) + __float2int_rn(a) : 1)
OP(float, float, float_select, a >= 0.0f ? b : c)
OP(u32, double, double_conditions, (a < b && fabs(c) >= a) || (b != c) != (a > -c))

int main() { return run_ops(); }
