// Device limits, device printf formats, device malloc and free, and the error left by a failed device assert.
#include <cassert>
#include "conf.h"

__global__ void formats(const int *ints, const double *reals) {
  int n = ints[0], big = ints[1];
  s64 wide = (s64)big * big * n;
  printf("plain text and 100%% of a percent sign\n");
  printf("signed %d %i [%6d] [%-6d] [%06d] [%+d] [% d] [%.4d]\n", n, big, n, n, n, -n, -n, n);
  printf("unsigned %u %o %x %X %#x %#o [%08x]\n", n, big, n, big, big, 8, 255);
  printf("sizes %hd %hu %ld %lld %llu %llx\n", (short)big, (u16)n, (long)wide, wide, (u64)wide, (u64)wide);
  printf("fixed %f %.0f %.10f [%10.3f] [%-10.1f] %+f\n", reals[0], reals[0], reals[1], reals[0], reals[1], reals[2]);
  printf("exponent %e %.2E %g %G %g %a\n", reals[0], reals[3], reals[3], reals[3], reals[1], reals[0]);
  printf("float %.9f %f\n", (float)reals[1], (float)reals[4]);
  char local[4] = {'g', 'p', (char)('u' + n + 42), 0};
  printf("text %c%c %s [%8s] [%-8s] [%.3s] %s\n", 'o', 'k', "literal", "right", "left", "truncated", local);
  printf("packing %c %f %d %lld %d %f\n", 'x', reals[0], n, wide, big, reals[1]);
}
__global__ void every_lane(int step) {
  if (threadIdx.x % step == 1)
    printf("same line from a lane, step %d\n", step);
}

__global__ void allocate(u32 **blocks) {
  u32 words = 1 + GID * 7 % 50, *p = (u32 *)malloc(words * 4);
  blocks[GID] = p;
  for (u32 i = 0; p && i < words; i++)
    p[i] = mix(GID * 64 + i);
}
__global__ void read_and_free(u32 **blocks, u32 *out) {
  u32 owner = GID ^ 33, *p = blocks[owner], sum = 0;
  for (u32 i = 0; p && i < 1 + owner * 7 % 50; i++)
    sum = sum * 31 + p[i];
  out[GID] = sum;
  if (!p || (size_t)p % 16)
    out[64] = 1;
  free(p);
}
__global__ void heap_edges(size_t too_much, u32 *out) {
  out[0] = malloc(too_much) == nullptr;
  free(nullptr);
  for (int i = 0; i < 40; i++) { // together far more than the heap holds
    volatile char *p = new char[1 << 20];
    if (p) {
      p[i] = 1;
      out[1] += p[i];
    }
    delete[] p;
  }
}
__global__ void insist(int limit) { assert((int)threadIdx.x < limit); }

void round_trip(const char *name, cudaLimit limit, size_t value) {
  size_t got = 0;
  CK(cudaDeviceSetLimit(limit, value));
  CK(cudaDeviceGetLimit(&got, limit));
  verdict(name, got >= value);
}

int main() {
  round_trip("limit_stack", cudaLimitStackSize, 4096);
  round_trip("limit_printf", cudaLimitPrintfFifoSize, 4 << 20);
  round_trip("limit_heap", cudaLimitMallocHeapSize, 16 << 20);
  Buf<int> ints(vector<int>{-42, 123456789});
  Buf<double> reals(vector<double>{-1234.5625, 0.1, -0.0, 6.02e-23, INFINITY});
  formats<<<1, 1>>>(ints, reals);
  every_lane<<<2, 40>>>(16);
  CK(cudaDeviceSynchronize());

  Buf<u32 *> blocks(64);
  Buf<u32> out(65), edges(2);
  allocate<<<2, 32>>>(blocks);
  read_and_free<<<2, 32>>>(blocks, out);
  show("heap_contents", out.get().data(), 64);
  verdict("heap_aligned", out.get()[64] == 0);
  heap_edges<<<1, 1>>>(1ull << 30, edges);
  verdict("heap_exhausted", edges.get()[0] == 1);
  verdict("heap_reused", edges.get()[1] == 40);

  insist<<<1, 8>>>(8);
  status("assert_holds", cudaDeviceSynchronize());
  insist<<<1, 8>>>(7);
  status("assert_fails", cudaDeviceSynchronize());
  status("assert_sticky", cudaDeviceSynchronize());
}
