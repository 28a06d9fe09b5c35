// Warps, blocks and the host that wait for each other by spinning, and the clocks that a kernel can read.
#include "conf.h"
const int BLOCKS = 26, ROUNDS = 20;

// Each block needs the one after it, which starts later.
__global__ void backwards_chain(volatile u32 *flags) {
  if (threadIdx.x == 0) {
    u32 next = 1;
    if (blockIdx.x + 1 < gridDim.x)
      while ((next = flags[blockIdx.x + 1]) == 0) {
      }
    flags[blockIdx.x] = next * 3 + 1;
  }
  __syncthreads();
}

__global__ void grid_barrier(u32 *arrived, volatile u32 *cells) {
  for (u32 round = 0; round < ROUNDS; round++) {
    u32 seen = cells[round % 2 * BLOCKS + (blockIdx.x + 1) % BLOCKS];
    if (threadIdx.x == 0) {
      cells[(round + 1) % 2 * BLOCKS + blockIdx.x] = mix(seen + blockIdx.x);
      __threadfence();
    }
    __syncthreads();
    if (threadIdx.x == 0) {
      atomicAdd(arrived, 1);
      while (atomicAdd(arrived, 0) < (round + 1) * BLOCKS) {
      }
      __threadfence();
    }
    __syncthreads();
  }
}

__global__ void warps_in_reverse(u32 *out) {
  __shared__ volatile u32 turn, value;
  if (threadIdx.x == 0)
    turn = 7, value = 1;
  __syncthreads();
  while (turn != threadIdx.x / 32) {
  }
  __syncwarp();
  if (threadIdx.x % 32 == 0) {
    *out = value = value * 10 + turn;
    __threadfence_block();
    turn = turn - 1;
  }
}

__global__ void answer_host(volatile u32 *mailbox) {
  mailbox[1] = 1;
  __threadfence_system();
  while (mailbox[0] == 0) {
  }
  mailbox[2] = mailbox[0] + 1;
}

__global__ void clocks(u32 *out) {
  u64 before, after;
  asm volatile("mov.u64 %0,%%globaltimer;" : "=l"(before));
  s64 start = clock64();
  u32 low = clock();
  while (clock64() - start < 20000) {
  }
  asm volatile("mov.u64 %0,%%globaltimer;" : "=l"(after));
  u32 smx, smxs, warp, warps, dynamic;
  asm volatile("mov.u32 %0,%%smid; mov.u32 %1,%%nsmid; mov.u32 %2,%%warpid; mov.u32 %3,%%nwarpid; mov.u32 "
               "%4,%%dynamic_smem_size;"
               : "=r"(smx), "=r"(smxs), "=r"(warp), "=r"(warps), "=r"(dynamic));
  out[GID] = ((u32)clock() - low > 10000) + 2 * (after > before) + 4 * (smx < smxs) + 8 * (warp < warps) + dynamic * 16;
}

int main() {
  Buf<u32> flags(BLOCKS), arrived(1), cells(2 * BLOCKS), digits(1), readings(128);
  backwards_chain<<<BLOCKS, 64>>>(flags);
  show("backwards_chain", flags);
  grid_barrier<<<BLOCKS, 96>>>(arrived, cells);
  show("grid_barrier", cells);
  warps_in_reverse<<<1, 256>>>(digits);
  printf("warps_in_reverse %u\n", digits.get()[0]);
  clocks<<<2, 64, 48>>>(readings);
  verdict("clocks", readings.get() == vector<u32>(128, 48 * 16 + 15));

  volatile u32 *mailbox;
  CK(cudaHostAlloc((void **)&mailbox, 12, cudaHostAllocMapped));
  mailbox[0] = mailbox[1] = 0;
  answer_host<<<1, 1>>>(mailbox);
  while (mailbox[1] == 0) {
  }
  mailbox[0] = 41;
  CK(cudaDeviceSynchronize());
  printf("answer_host %u\n", mailbox[2]);
}
