// Streams, events, cross-stream waits, callbacks, host functions, and host threads launching concurrently.
#include <atomic>
#include <thread>
#include "conf.h"
const int N = 256;

// Steps do not commute, so the result records their order.
__global__ void step(u32 *v, u32 k) { v[GID] = mix(v[GID] + GID) + k; }
__global__ void merge(u32 *to, const u32 *from) { to[GID] = to[GID] * 3 + from[GID]; }

u32 *pinned;
std::atomic<bool> gate_open(false);
void CUDART_CB report(cudaStream_t, cudaError_t e, void *label) {
  status((const char *)label, e);
  show("callback_sees", pinned, N);
}
void CUDART_CB edit(void *) {
  for (int i = 0; i < N; i++)
    pinned[i] ^= i;
}
void CUDART_CB gate(void *) {
  while (!gate_open)
    std::this_thread::yield();
}

void worker(u32 id, vector<u32> *result) {
  cudaStream_t s = cudaStreamPerThread;
  if (id % 2)
    CK(cudaStreamCreate(&s));
  Buf<u32> v(N, id);
  for (u32 k = 0; k < 10; k++)
    step<<<2, N / 2, 0, s>>>(v, k * id);
  CK(cudaStreamSynchronize(s));
  *result = v.get();
  if (id % 2)
    CK(cudaStreamDestroy(s));
}

int main() {
  cudaStream_t s1, s2, s3;
  cudaEvent_t begin, end, ready;
  CK(cudaStreamCreate(&s1));
  CK(cudaStreamCreateWithFlags(&s2, cudaStreamNonBlocking));
  CK(cudaStreamCreateWithPriority(&s3, cudaStreamDefault, 0));
  CK(cudaEventCreate(&begin));
  CK(cudaEventCreateWithFlags(&end, cudaEventBlockingSync));
  CK(cudaEventCreateWithFlags(&ready, cudaEventDisableTiming));
  CK(cudaMallocHost(&pinned, N * 4));
  Buf<u32> a(N, 1), b(N, 2);

  CK(cudaEventRecord(begin, s1));
  step<<<2, N / 2, 0, s1>>>(a, 1);
  step<<<2, N / 2>>>(a, 2);
  step<<<2, N / 2, 0, s3>>>(a, 3);
  show("default_stream_orders", a);

  for (u32 k = 0; k < 3; k++) {
    step<<<2, N / 2, 0, s1>>>(a, k);
    CK(cudaEventRecord(ready, s1));
    CK(cudaStreamWaitEvent(s2, ready, 0));
    merge<<<2, N / 2, 0, s2>>>(b, a);
    CK(cudaEventRecord(ready, s2));
    CK(cudaStreamWaitEvent(s1, ready, 0));
  }
  CK(cudaEventRecord(end, s1));
  CK(cudaEventSynchronize(end));
  show("event_ping_pong", b);
  float ms = -1;
  CK(cudaEventElapsedTime(&ms, begin, end));
  verdict("elapsed_not_negative", ms >= 0);

  CK(cudaMemcpyAsync(pinned, b, N * 4, cudaMemcpyDeviceToHost, s2));
  CK(cudaStreamAddCallback(s2, report, (void *)"callback_status", 0));
  CK(cudaLaunchHostFunc(s2, edit, nullptr));
  CK(cudaMemcpyAsync(a, pinned, N * 4, cudaMemcpyHostToDevice, s2));
  CK(cudaStreamSynchronize(s2));
  show("host_function_edit", a);

  CK(cudaLaunchHostFunc(s2, gate, nullptr));
  CK(cudaEventRecord(ready, s2));
  status("query_busy_stream", cudaStreamQuery(s2));
  status("query_pending_event", cudaEventQuery(ready));
  gate_open = true;
  CK(cudaStreamSynchronize(s2));
  status("query_idle_stream", cudaStreamQuery(s2));
  status("query_finished_event", cudaEventQuery(ready));

  vector<u32> results[4];
  vector<std::thread> threads;
  for (u32 id = 0; id < 4; id++)
    threads.emplace_back(worker, id, &results[id]);
  for (u32 id = 0; id < 4; id++) {
    threads[id].join();
    printf("thread%u_", id);
    show("result", results[id]);
  }
  for (cudaStream_t s : {s1, s2, s3})
    CK(cudaStreamDestroy(s));
  for (cudaEvent_t e : {begin, end, ready})
    CK(cudaEventDestroy(e));
}
