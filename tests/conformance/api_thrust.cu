// Thrust sorting, scanning, reduction and compaction, and CUB's device-wide and block-wide primitives.
#include <cub/block/block_scan.cuh>
#include <cub/device/device_reduce.cuh>
#include <thrust/copy.h>
#include <thrust/device_vector.h>
#include <thrust/reduce.h>
#include <thrust/scan.h>
#include <thrust/sort.h>
#include <thrust/transform.h>
#include "conf.h"
const int N = 6000;

struct Scramble {
  __host__ __device__ u32 operator()(u32 x) const { return mix(x); }
};
struct IsOdd {
  __host__ __device__ bool operator()(u32 x) const { return x & 1; }
};
struct ByLowByte {
  __host__ __device__ bool operator()(u32 a, u32 b) const { return (a & 255) < (b & 255); }
};

__global__ void block_scan(u32 *v) {
  typedef cub::BlockScan<u32, 128> Scan;
  __shared__ Scan::TempStorage storage;
  Scan(storage).ExclusiveSum(v[GID], v[GID]);
}

void print(const char *label, const thrust::device_vector<u32> &d, size_t n = N) {
  vector<u32> h(n);
  thrust::copy(d.begin(), d.begin() + n, h.begin());
  show(label, h);
}

int main() {
  vector<u32> host = noise<u32>(N, 16);
  thrust::device_vector<u32> in(host.begin(), host.end()), out(N);
  thrust::transform(in.begin(), in.end(), out.begin(), Scramble());
  print("transform", out);
  printf("reduce %llu\n", thrust::reduce(in.begin(), in.end(), 0ull));
  thrust::inclusive_scan(in.begin(), in.end(), out.begin());
  print("inclusive_scan", out);
  size_t kept = thrust::copy_if(in.begin(), in.end(), out.begin(), IsOdd()) - out.begin();
  print("copy_if", out, kept);
  out = in;
  thrust::sort(out.begin(), out.end());
  print("radix_sort", out);
  out = in;
  thrust::stable_sort(out.begin(), out.end(), ByLowByte());
  print("merge_sort", out);

  Buf<u32> data(host), largest(1);
  size_t bytes = 0;
  CK(cub::DeviceReduce::Max(nullptr, bytes, data.p, largest.p, N));
  Buf<u8> scratch(bytes + 1);
  CK(cub::DeviceReduce::Max(scratch.p, bytes, data.p, largest.p, N));
  printf("cub_max %08x\n", largest.get()[0]);
  block_scan<<<4, 128>>>(data);
  show("cub_block_scan", data);
}
