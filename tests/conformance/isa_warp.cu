// Warp shuffles at every width, votes, lane masks, and their use by part of a warp.
#include "conf.h"
const int N = 128;

__global__ void shuffles(const u32 *in, u32 *out, int width) {
  u32 x = in[GID], delta = in[GID / 32] % width;
  out += GID;
  out[0] = __shfl_sync(FULL, x, x >> 8 & 63, width);
  out[N] = __shfl_up_sync(FULL, x, delta, width);
  out[2 * N] = __shfl_down_sync(FULL, x, delta, width);
  out[3 * N] = __shfl_xor_sync(FULL, x, delta | 1, width);
}

__global__ void collectives(const u32 *in, u64 *out) {
  u32 x = in[GID], lane = threadIdx.x % 32, scan = x;
  out += GID;
  out[0] = __ballot_sync(FULL, x & 4);
  out[N] = !!__all_sync(FULL, x % 40) | !!__any_sync(FULL, x % 40 == 1) << 1 | !!__uni_sync(FULL, x % 50 == 0) << 2;
  for (int d = 1; d < 32; d *= 2) // the predicate result says whether the source lane was in range
    asm volatile("{ .reg .u32 t; .reg .pred p; shfl.sync.up.b32 t|p,%0,%1,0,0xffffffff; @p add.u32 %0,%0,t; }"
                 : "+r"(scan)
                 : "r"(d));
  out[2 * N] = scan;
  double sum = x;
  for (int d = 16; d; d /= 2)
    sum += __shfl_xor_sync(FULL, sum, d);
  out[3 * N] = (u64)sum;
  out[4 * N] = __shfl_sync(FULL, (u64)x * x, 7) + (u64)__shfl_down_sync(FULL, (float)(x & 255), 3);
  u32 id, eq, lt, le, gt, ge;
  asm("mov.u32 %0,%%laneid; mov.u32 %1,%%lanemask_eq; mov.u32 %2,%%lanemask_lt;" : "=r"(id), "=r"(eq), "=r"(lt));
  asm("mov.u32 %0,%%lanemask_le; mov.u32 %1,%%lanemask_gt; mov.u32 %2,%%lanemask_ge;" : "=r"(le), "=r"(gt), "=r"(ge));
  out[5 * N] = id + 3ull * eq + 5ull * lt + 7ull * le + 11ull * gt + 13ull * ge + warpSize;
  u32 members = __ballot_sync(FULL, x & 16), partial = 0;
  if (x & 16) {
    partial = __shfl_sync(members, x, __ffs(members) - 1);
    partial += __ballot_sync(members, x & 32) & members;
  }
  out[6 * N] = partial;
  __shared__ u32 s[N];
  s[threadIdx.x] = x;
  __syncwarp();
  out[7 * N] = s[threadIdx.x - lane + (lane * 7 + 3) % 32];
}

int main() {
  Buf<u32> in(noise<u32>(N, 8)), out(4 * N);
  for (int width = 32; width >= 2; width /= 2) {
    shuffles<<<2, N / 2>>>(in, out, width);
    vector<u32> v = out.get();
    const char *mode[] = {"index", "up", "down", "xor"};
    for (int i = 0; i < 4; i++) {
      printf("width%d_", width);
      show(mode[i], &v[i * N], N);
    }
  }
  Buf<u64> wide(8 * N);
  collectives<<<2, N / 2>>>(in, wide);
  show_rows({"ballot", "all_any_uni", "scan_predicate", "reduce_f64", "shuffle_u64_f32", "lane_masks", "partial_warp",
             "syncwarp"},
            wide);
}
