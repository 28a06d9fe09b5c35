// Graphs built by hand, changed, cloned, nested and updated, and the rules of capture.
#include "check.h"

__global__ void append(int *number, int digit) { *number = *number * 10 + digit; }
void CUDART_CB host_double(void *number) { *(int *)number *= 2; }

int *number, *result;
cudaStream_t stream;

struct Append {
  int digit;
  void *arguments[2] = {&number, &digit};
  cudaKernelNodeParams parameters = {(void *)append, 1, 1, 0, arguments, NULL};
  Append(int digit) : digit(digit) {}
  operator const cudaKernelNodeParams *() { return &parameters; }
};

int run(cudaGraphExec_t executable) {
  OK(cudaGraphLaunch(executable, stream));
  OK(cudaStreamSynchronize(stream));
  return *result;
}

void by_hand() {
  cudaGraph_t graph, child, clone;
  cudaGraphNode_t clear, one, nested, two, copy, host, empty, found, nodes[8];
  OK(cudaGraphCreate(&graph, 0));
  OK(cudaGraphCreate(&child, 0));
  OK(cudaGraphAddKernelNode(&two, child, NULL, 0, Append(2)));
  cudaMemsetParams zero = {number, 0, 0, 4, 1, 1};
  cudaHostNodeParams doubling = {host_double, result};
  OK(cudaGraphAddMemcpyNode1D(&copy, graph, NULL, 0, result, number, 4, cudaMemcpyDeviceToHost));
  OK(cudaGraphAddMemsetNode(&clear, graph, NULL, 0, &zero));
  OK(cudaGraphAddKernelNode(&one, graph, &clear, 1, Append(1)));
  OK(cudaGraphAddChildGraphNode(&nested, graph, &one, 1, child));
  OK(cudaGraphAddEmptyNode(&empty, graph, &nested, 1));
  OK(cudaGraphAddHostNode(&host, graph, &copy, 1, &doubling));
  OK(cudaGraphAddDependencies(graph, &empty, &copy, 1));
  SHOW(cudaGraphAddDependencies(graph, &empty, &copy, 1));
  SHOW(cudaGraphAddDependencies(graph, &two, &copy, 1));
  OK(cudaGraphKernelNodeSetParams(two, Append(9)));

  size_t count = 8;
  SHOW(cudaGraphGetNodes(graph, nodes, &count) ?: count);
  SHOW(nodes[0] == copy && nodes[5] == host && nodes[6] == NULL);
  SHOW(cudaGraphGetRootNodes(graph, NULL, &count) ?: count);
  SHOW(cudaGraphGetEdges(graph, NULL, NULL, &count) ?: count);
  cudaKernelNodeParams kernel;
  OK(cudaGraphKernelNodeGetParams(one, &kernel));
  SHOW(kernel.func == (void *)append && *(int *)kernel.kernelParams[1] == 1);
  SHOW(cudaGraphKernelNodeGetParams(copy, &kernel));
  cudaMemcpy3DParms copying;
  OK(cudaGraphMemcpyNodeGetParams(copy, &copying));
  SHOW(copying.dstPtr.ptr == result && copying.extent.width == 4);
  SHOW(cudaGraphMemcpyNodeSetParams(copy, &copying));

  cudaGraphExec_t executable;
  OK(cudaGraphInstantiate(&executable, graph, NULL, NULL, 0));
  SHOW(run(executable));
  OK(cudaGraphExecKernelNodeSetParams(executable, one, Append(3)));
  SHOW(run(executable));
  OK(cudaGraphNodeSetEnabled(executable, one, 0));
  SHOW(run(executable));
  OK(cudaGraphNodeSetEnabled(executable, one, 1));

  cudaGraphExecUpdateResult outcome;
  OK(cudaGraphClone(&clone, graph));
  OK(cudaGraphNodeFindInClone(&found, one, clone));
  OK(cudaGraphKernelNodeSetParams(found, Append(4)));
  SHOW(cudaGraphExecUpdate(executable, clone, nodes, &outcome));
  SHOW(run(executable));
  OK(cudaGraphDestroyNode(found));
  SHOW(cudaGraphExecUpdate(executable, clone, nodes, &outcome));
  SHOW(outcome);
  OK(cudaGraphAddDependencies(graph, &host, &clear, 1));
  SHOW(cudaGraphInstantiate(&executable, graph, NULL, NULL, 0));
}

void captured() {
  cudaStream_t other;
  cudaEvent_t event, outside;
  cudaGraph_t graph;
  cudaStreamCaptureStatus status;
  void *memory;
  OK(cudaStreamCreate(&other));
  OK(cudaEventCreate(&event));
  OK(cudaEventCreate(&outside));
  OK(cudaEventRecord(outside, other));
  auto begin = [](cudaStreamCaptureMode mode = cudaStreamCaptureModeGlobal) {
    OK(cudaStreamBeginCapture(stream, mode));
  };
  auto end = [&] { return cudaStreamEndCapture(stream, &graph); };

  SHOW(cudaStreamBeginCapture(0, cudaStreamCaptureModeGlobal));
  SHOW(end());
  begin();
  SHOW(cudaStreamBeginCapture(stream, cudaStreamCaptureModeGlobal));
  SHOW(cudaStreamIsCapturing(0, &status));
  SHOW(end());
  begin();
  SHOW(cudaMalloc(&memory, 4));
  SHOW(cudaStreamIsCapturing(stream, &status) ?: status);
  SHOW(cudaMemsetAsync(number, 0, 4, stream));
  SHOW(end());
  begin(cudaStreamCaptureModeRelaxed);
  SHOW(cudaMalloc(&memory, 4));
  SHOW(end());
  begin();
  SHOW(cudaMemcpy(result, number, 4, cudaMemcpyDeviceToHost));
  SHOW(end());
  begin();
  SHOW(cudaDeviceSynchronize());
  SHOW(end());
  begin();
  SHOW(cudaStreamWaitEvent(stream, outside));
  SHOW(end());
  begin();
  OK(cudaEventRecord(event, stream));
  SHOW(cudaEventQuery(event));
  SHOW(end());
  SHOW(cudaEventQuery(event));
  begin();
  OK(cudaEventRecord(event, stream));
  OK(cudaStreamWaitEvent(other, event));
  OK(cudaMemsetAsync(number, 0, 4, other));
  SHOW(end());

  // A pageable source is read at each launch, and a node may be added by hand in the middle of a capture.
  int source = 0;
  const cudaGraphNode_t *dependencies;
  cudaGraphNode_t added;
  size_t count;
  cudaGetLastError();
  begin();
  OK(cudaMemcpyAsync(number, &source, 4, cudaMemcpyHostToDevice, stream));
  OK(cudaStreamGetCaptureInfo_v2(stream, &status, NULL, &graph, &dependencies, &count));
  OK(cudaGraphAddKernelNode(&added, graph, dependencies, count, Append(5)));
  OK(cudaStreamUpdateCaptureDependencies(stream, &added, 1, cudaStreamSetCaptureDependencies));
  OK(cudaEventRecordWithFlags(outside, stream, cudaEventRecordExternal));
  OK(cudaMemcpyAsync(result, number, 4, cudaMemcpyDeviceToHost, stream));
  OK(end());
  cudaGraphExec_t executable;
  OK(cudaGraphInstantiate(&executable, graph, NULL, NULL, 0));
  source = 7;
  SHOW(run(executable));
  SHOW(cudaEventQuery(outside));

  // Asking about one stream leaves the list of another as it was.
  const cudaGraphNode_t *others;
  begin();
  OK(cudaMemsetAsync(number, 0, 4, stream));
  OK(cudaEventRecord(event, stream));
  OK(cudaStreamWaitEvent(other, event));
  OK(cudaMemsetAsync(number, 0, 4, other));
  OK(cudaStreamGetCaptureInfo_v2(stream, &status, NULL, NULL, &dependencies, &count));
  OK(cudaStreamGetCaptureInfo_v2(other, &status, NULL, NULL, &others, &count));
  SHOW(dependencies[0] != others[0]);
  end();
  OK(cudaStreamDestroy(other));
}

// Prints what a call returns during a capture, and then what comes of the capture.
#define DURING_CAPTURE(mode, ...)                                                                                      \
  do {                                                                                                                 \
    OK(cudaStreamBeginCapture(stream, cudaStreamCaptureMode##mode));                                                   \
    SHOW(__VA_ARGS__);                                                                                                 \
    printf("%s capture ends with %d\n", #mode, cudaStreamEndCapture(stream, &graph));                                  \
  } while (0)

void spoilers() {
  cudaGraph_t graph;
  cudaStream_t other;
  cudaEvent_t event;
  float time;
  OK(cudaStreamCreateWithFlags(&other, cudaStreamNonBlocking));
  OK(cudaEventCreate(&event));
  DURING_CAPTURE(Global, cudaStreamQuery(other));
  DURING_CAPTURE(ThreadLocal, cudaStreamSynchronize(other));
  DURING_CAPTURE(Relaxed, cudaStreamSynchronize(other));
  DURING_CAPTURE(Global, cudaEventQuery(event));
  DURING_CAPTURE(Global, cudaFree(NULL));
  DURING_CAPTURE(Global, cudaHostRegister(&time, 4, 0));
  DURING_CAPTURE(Global, cudaDeviceSetLimit(cudaLimitStackSize, 2048));
  DURING_CAPTURE(Global, cudaMemcpyAsync(number, NULL, 4, cudaMemcpyHostToDevice, stream));
  DURING_CAPTURE(Global, cudaLaunchKernel((void *)append, 0, 1, Append(1).arguments, 0, stream) != cudaSuccess);
  DURING_CAPTURE(Global, cudaEventRecord(event, stream) ?: cudaEventElapsedTime(&time, event, event));
  DURING_CAPTURE(Global, cudaStreamWaitEvent(stream, event, 0));
}

int main() {
  number = zeros<int>(1);
  OK(cudaMallocHost(&result, 4));
  OK(cudaStreamCreate(&stream));
  by_hand();
  captured();
  spoilers();
}
