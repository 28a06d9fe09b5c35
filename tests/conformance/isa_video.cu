// Sum of absolute differences, the per-byte and per-halfword SIMD intrinsics, and scalar video instructions.
#include "ops.h"
#define SIMD1(f)                                                                                                       \
  OP1(u32, u32, f##2, __##f##2(a))                                                                                     \
  OP1(u32, u32, f##4, __##f##4(a))
#define SIMD2(f)                                                                                                       \
  OP(u32, u32, f##2, __##f##2(a, b))                                                                                   \
  OP(u32, u32, f##4, __##f##4(a, b))
#define V2(name, text) OP(u32, u32, name, PTX(u32, "=r", text, "r"(a), "r"(b)))
#define V3(name, text) OP(u32, u32, name, PTX(u32, "=r", text, "r"(a), "r"(b), "r"(c)))

OP(u32, s32, sad, __sad(a, b, c))
OP(u32, u32, usad, __usad(a, b, c))

SIMD1(vabs)
SIMD1(vabsss)
SIMD1(vneg)
SIMD1(vnegss)
SIMD2(vadd)
SIMD2(vaddss)
SIMD2(vaddus)
SIMD2(vsub)
SIMD2(vsubss)
SIMD2(vsubus)
SIMD2(vavgs)
SIMD2(vavgu)
SIMD2(vhaddu)
SIMD2(vabsdiffs)
SIMD2(vabsdiffu)
SIMD2(vsads)
SIMD2(vsadu)
SIMD2(vmaxs)
SIMD2(vmaxu)
SIMD2(vmins)
SIMD2(vminu)
SIMD2(vcmpeq)
SIMD2(vcmpgts)
SIMD2(vcmpleu)
SIMD2(vsetne)
SIMD2(vsetlts)
SIMD2(vsetgeu)

V3(vadd4_accumulate, "vadd4.u32.u32.u32.add %0,%1,%2,%3;")
V3(vabsdiff4_accumulate, "vabsdiff4.u32.u32.u32.add %0,%1,%2,%3;")
V3(vmax2_accumulate, "vmax2.s32.s32.s32.add %0,%1,%2,%3;")
V2(vadd_select, "vadd.s32.u32.s32 %0,%1.b1,%2.h1;")
// The expected line is the PTX manual's clamp, not an H100's output: README.md says why.
V2(vadd_sat, "vadd.u32.u32.u32.sat %0,%1,%2;")
V2(vsub_sat, "vsub.s32.s32.s32.sat %0,%1,%2;")
V3(vabsdiff_add, "vabsdiff.u32.u32.u32.add %0,%1.h0,%2.b2,%3;")
V3(vmin_max, "vmin.s32.s32.s32.max %0,%1,%2,%3;")
V3(vmax_min, "vmax.u32.u32.u32.min %0,%1.h1,%2.h0,%3;")
V2(vshl_wrap, "vshl.u32.u32.u32.wrap %0,%1.h0,%2.b0;")
V2(vshr_clamp, "vshr.u32.u32.u32.clamp %0,%1,%2.b0;")
V3(vmad_select, "vmad.s32.s32.s32 %0,%1.h0,%2.b3,%3;")
V2(vset_less, "vset.s32.s32.lt %0,%1.b0,%2.h1;")

int main() { return run_ops(); }
