// Dynamic parallelism without device-side waits: nested launches, per-thread launches, device streams and events.
// nvcc: -rdc=true -lcudadevrt
#include "conf.h"

__global__ void step(u32 *v, u32 k) { v[GID] = mix(v[GID] + GID) + k; }
__global__ void merge(u32 *to, const u32 *from) { to[GID] = to[GID] * 3 + from[GID]; }

// Each level sees what its parent wrote before the launch.
__global__ void descend(u32 *v, int size, int depth) {
  v[threadIdx.x] = v[threadIdx.x] * 7 + depth + v[threadIdx.x] / 5;
  __syncthreads();
  if (size > 8 && threadIdx.x < 2)
    descend<<<1, size / 2>>>(v + threadIdx.x * size / 2, size / 2, depth + 1);
}

struct Job {
  u32 *row;
  u16 scale;
  double offset;
};
__global__ void reverse(Job job) {
  extern __shared__ u32 s[];
  s[threadIdx.x] = job.row[threadIdx.x];
  __syncthreads();
  job.row[threadIdx.x] = s[blockDim.x - 1 - threadIdx.x] * job.scale + (u32)job.offset;
}
__global__ void fan_out(u32 *v) {
  int width = 5 + GID * 3;
  if (GID % 3)
    reverse<<<1, width, width * 4>>>(Job{v + GID * 32, (u16)(GID + 2), GID * 100.0});
}

// Launches from one block into its default stream run in order.
__global__ void in_order(u32 *v) {
  for (u32 k = 0; k < 5; k++)
    step<<<2, 64>>>(v, k);
}

__global__ void with_streams(u32 *v) {
  cudaStream_t a, b;
  cudaEvent_t ready;
  cudaStreamCreateWithFlags(&a, cudaStreamNonBlocking);
  cudaStreamCreateWithFlags(&b, cudaStreamNonBlocking);
  cudaEventCreateWithFlags(&ready, cudaEventDisableTiming);
  step<<<1, 64, 0, a>>>(v, 1);
  step<<<1, 64, 0, a>>>(v, 2);
  step<<<1, 64, 0, b>>>(v + 64, 3);
  cudaEventRecord(ready, a);
  cudaStreamWaitEvent(b, ready, 0);
  merge<<<1, 64, 0, b>>>(v + 64, v);
  cudaEventDestroy(ready);
  cudaStreamDestroy(a);
  cudaStreamDestroy(b);
}

__global__ void launch_status(u32 *v, int threads) {
  step<<<1, threads>>>(v + 8, 0);
  v[0] = cudaGetLastError() != cudaSuccess;
  step<<<1, 8>>>(v + 8, 0);
  v[1] = cudaGetLastError() == cudaSuccess;
}

int main() {
  Buf<u32> v(noise<u32>(256, 19));
  descend<<<1, 128>>>(v, 128, 0);
  show("nested", v);
  v.put(noise<u32>(256, 20));
  fan_out<<<2, 4>>>(v);
  show("per_thread_launch", v);
  v.put(noise<u32>(256, 21));
  in_order<<<1, 1>>>(v);
  step<<<2, 64>>>(v, 9);
  show("launch_order", v);
  v.put(noise<u32>(256, 22));
  with_streams<<<1, 1>>>(v);
  show("streams_and_events", v);
  launch_status<<<1, 1>>>(v, 2000);
  verdict("bad_launch_reported", v.get()[0] == 1);
  verdict("good_launch_reported", v.get()[1] == 1);
}
