// Graphs by stream capture: copies, memset, kernels, a host node, fork and join, replay, and a spoiled capture.
#include "conf.h"
const int N = 128;

__global__ void step(u32 *v, u32 k) { v[GID] = mix(v[GID] ^ GID) + k; }
__global__ void join(const u32 *a, const u32 *b, u32 *total) { atomicAdd(&total[GID % 4], a[GID] - 3 * b[GID]); }
struct Host {
  u32 input[N], total[4], history;
};
void CUDART_CB remember(void *p) {
  Host *h = (Host *)p;
  h->history = h->history * 31 + h->total[0];
}

void capture_state(const char *label, cudaStream_t s) {
  cudaStreamCaptureStatus state;
  CK(cudaStreamIsCapturing(s, &state));
  printf("%s %d\n", label, (int)state);
}

int main() {
  Host *host;
  CK(cudaMallocHost(&host, sizeof(Host)));
  memset(host, 0, sizeof(Host));
  Buf<u32> a(N), b(N, 5), total(4, 99);
  cudaStream_t trunk, branch;
  cudaEvent_t forked, joined;
  CK(cudaStreamCreate(&trunk));
  CK(cudaStreamCreate(&branch));
  CK(cudaEventCreate(&forked));
  CK(cudaEventCreate(&joined));

  cudaGraph_t graph;
  CK(cudaStreamBeginCapture(trunk, cudaStreamCaptureModeGlobal));
  CK(cudaMemcpyAsync(a, host->input, N * 4, cudaMemcpyHostToDevice, trunk));
  CK(cudaEventRecord(forked, trunk));
  capture_state("branch_before_fork", branch);
  CK(cudaStreamWaitEvent(branch, forked, 0));
  capture_state("branch_after_fork", branch);
  for (u32 k = 1; k <= 2; k++)
    step<<<2, N / 2, 0, trunk>>>(a, k);
  step<<<1, N, 0, branch>>>(b, 7);
  CK(cudaMemsetAsync(total, 0, 16, branch));
  CK(cudaEventRecord(joined, branch));
  CK(cudaStreamWaitEvent(trunk, joined, 0));
  join<<<2, N / 2, 0, trunk>>>(a, b, total);
  CK(cudaMemcpyAsync(host->total, total, 16, cudaMemcpyDeviceToHost, trunk));
  CK(cudaLaunchHostFunc(trunk, remember, host));
  CK(cudaStreamEndCapture(trunk, &graph));
  capture_state("trunk_after_end", trunk);
  verdict("capture_ran_nothing", total.get()[0] == 99 && b.get()[0] == 5);
  size_t nodes = 0;
  CK(cudaGraphGetNodes(graph, nullptr, &nodes));
  printf("nodes %zu\n", nodes);

  cudaGraphExec_t exec;
  CK(cudaGraphInstantiateWithFlags(&exec, graph, 0));
  CK(cudaGraphDestroy(graph));
  for (int replay = 0; replay < 3; replay++) {
    for (int i = 0; i < N; i++)
      host->input[i] = replay * 1000 + i;
    cudaStream_t s = replay == 1 ? branch : trunk;
    CK(cudaGraphLaunch(exec, s));
    CK(cudaStreamSynchronize(s));
    printf("replay%d_", replay);
    show("total", host->total, 4);
  }
  printf("host_node %08x\n", host->history);
  CK(cudaGraphExecDestroy(exec));

  CK(cudaStreamBeginCapture(trunk, cudaStreamCaptureModeGlobal));
  status("synchronize_in_capture", cudaStreamSynchronize(trunk));
  status("end_spoiled_capture", cudaStreamEndCapture(trunk, &graph));
  cudaGetLastError();
  step<<<1, N, 0, trunk>>>(b, 9);
  show("stream_usable_again", b);
}
