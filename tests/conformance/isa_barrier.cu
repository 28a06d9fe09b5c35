// Static and dynamic shared memory, counting and logical barriers, and named producer/consumer barriers.
#include "conf.h"

__global__ void reducing_barriers(const u32 *in, u32 *out) {
  u32 x = in[GID], n = gridDim.x * blockDim.x;
  out[GID] = __syncthreads_count(x & 1);
  out[n + GID] = !!__syncthreads_and(x % 200) + 2 * !!__syncthreads_and(x | 1);
  out[2 * n + GID] = !!__syncthreads_or(x % 200 == 0) + 2 * !!__syncthreads_or(x == 0);
  u32 rounds = 0;
  while (__syncthreads_or(x > 1000 * blockIdx.x)) {
    x /= 3;
    rounds++;
  }
  out[3 * n + GID] = rounds;
}

// Warp 0 produces and warps 1 and 2 consume; barrier 1 means "full" and barrier 2 "empty".
__global__ void named_barriers(const u32 *in, u32 *out) {
  __shared__ volatile u32 slot[32];
  u32 lane = threadIdx.x % 32, acc = 0;
  for (int i = 0; i < 8; i++) {
    if (threadIdx.x < 32) {
      slot[lane] = in[i * 32 + lane] + blockIdx.x;
      __threadfence_block();
      asm volatile("bar.arrive 1, 96;" ::: "memory");
      asm volatile("bar.sync 2, 96;" ::: "memory");
    } else {
      asm volatile("bar.sync 1, 96;" ::: "memory");
      acc = acc * 17 + slot[(threadIdx.x * 5 + i) % 32];
      asm volatile("bar.sync 2, 96;" ::: "memory");
    }
  }
  __syncthreads();
  out[GID] = acc;
}

// Each pair of warps meets at its own barrier, whose number and size come from registers.
__global__ void barrier_per_pair(const u32 *in, u32 *out, int size) {
  __shared__ u32 s[256];
  s[threadIdx.x] = in[GID];
  asm volatile("bar.sync %0, %1;" ::"r"(threadIdx.x / 64 + 1), "r"(size) : "memory");
  out[GID] = s[threadIdx.x ^ 45];
}

__global__ void static_and_dynamic(const u32 *in, u32 *out, int words) {
  __shared__ u8 bytes[1024];
  extern __shared__ u32 dynamic[];
  bytes[threadIdx.x] = in[threadIdx.x];
  for (int i = threadIdx.x; i < words; i += blockDim.x)
    dynamic[i] = in[i & 1023] + i * (blockIdx.x + 1);
  __syncthreads();
  out[GID] = dynamic[in[threadIdx.x] % words] + dynamic[words - 1] + bytes[blockDim.x - 1 - threadIdx.x];
}

int main() {
  Buf<u32> in(noise<u32>(1024, 7));
  for (int threads : {128, 75}) {
    Buf<u32> out(4 * 8 * threads);
    reducing_barriers<<<8, threads>>>(in, out);
    if (threads == 128)
      show_rows({"count", "and", "or", "or_loop"}, out);
    else
      show_rows({"ragged_count", "ragged_and", "ragged_or", "ragged_or_loop"}, out);
  }
  Buf<u32> out(2048);
  named_barriers<<<3, 96>>>(in, out);
  show("arrive_sync", out);
  barrier_per_pair<<<4, 256>>>(in, out, 64);
  show("register_barrier", out);
  static_and_dynamic<<<4, 50, 4 * 33>>>(in, out, 33);
  show("dynamic_small", out);
  static_and_dynamic<<<2, 1024, 47 * 1024>>>(in, out, 47 * 256);
  show("dynamic_48k", out);
}
