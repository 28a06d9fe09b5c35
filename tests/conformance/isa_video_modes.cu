// The video instructions in the forms that only PTX reaches: mixed signs, merges, lane masks, scaling and negation.
// Forms that the compiler for sm_90 emulates differently from the PTX manual are left to the unit tests.
#include "ops.h"
#define V3(name, text) OP(u32, u32, name, PTX(u32, "=r", text, "r"(a), "r"(b), "r"(c)))
#define SCALAR(op)                                                                                                     \
  V3(op##_mixed_sat, #op ".s32.u32.s32.sat %0,%1,%2;")                                                                 \
  V3(op##_unsigned_sat, #op ".u32.s32.s32.sat %0,%1,%2.h1;")                                                           \
  V3(op##_sat_add, #op ".s32.s32.s32.sat.add %0,%1,%2,%3;")                                                            \
  V3(op##_then_min, #op ".s32.s32.u32.min %0,%1.h0,%2.b3,%3;")                                                         \
  V3(op##_low, #op ".u32.u32.s32 %0.h0,%1,%2.b1,%3;")                                                                  \
  V3(op##_byte2, #op ".s32.s32.s32 %0.b2,%1.b0,%2.b1,%3;")
#define PACKED(op)                                                                                                     \
  V3(op##2_swapped, #op "2.s32.s32.u32.sat %0,%1.h21,%2.h03,%3;")                                                      \
  V3(op##2_one_lane, #op "2.u32.s32.s32.sat %0.h1,%1,%2,%3;")                                                          \
  V3(op##2_sum, #op "2.s32.s32.s32.add %0.h0,%1.h32,%2.h10,%3;")                                                       \
  V3(op##4_swapped, #op "4.s32.u32.s32.sat %0,%1.b7210,%2.b0345,%3;")                                                  \
  V3(op##4_two_lanes, #op "4.u32.s32.u32.sat %0.b31,%1.b0000,%2.b4567,%3;")                                            \
  V3(op##4_sum, #op "4.s32.s32.s32.add %0.b210,%1.b4321,%2.b5432,%3;")

SCALAR(vadd)
SCALAR(vsub)
SCALAR(vabsdiff)
SCALAR(vmin)
SCALAR(vmax)
PACKED(vadd)
PACKED(vsub)
PACKED(vavrg)
PACKED(vabsdiff)
PACKED(vmin)
PACKED(vmax)
V3(vshl_clamp, "vshl.u32.u32.u32.clamp %0,%1,%2;")
V3(vshl_sat, "vshl.s32.s32.u32.sat.wrap %0,%1.b1,%2.b0;")
V3(vshl_add, "vshl.u32.u32.u32.wrap.add %0,%1.h1,%2,%3;")
V3(vshr_signed, "vshr.s32.s32.u32.clamp %0,%1,%2.h0;")
V3(vshr_sat, "vshr.u32.s32.u32.sat.wrap %0,%1,%2;")
V3(vset_add, "vset.u32.s32.ge.add %0,%1,%2,%3;")
V3(vset2_one_lane, "vset2.s32.u32.gt %0.h0,%1.h01,%2,%3;")
V3(vset4_sum, "vset4.s32.u32.lt.add %0.b31,%1,%2,%3;")
V3(vadd_immediate, "vadd.s32.s32.s32 %0,%1.h1,-77;")
V3(vmad_wide, "vmad.u32.u32.u32 %0,%1,%2,%3;")
V3(vmad_negated_product, "vmad.s32.s32.u32.sat.shr7 %0,-%1.h0,%2.b3,%3;")
V3(vmad_negated_unsigned, "vmad.s32.u32.u32.sat %0,%1.h0,-%2.h1,%3;")
V3(vmad_negated_addend, "vmad.s32.s32.s32.sat %0,%1.h0,%2.h1,-%3;")
V3(vmad_scaled, "vmad.s32.s32.s32.shr15 %0,%1,%2,%3;")

int main() { return run_ops(); }
