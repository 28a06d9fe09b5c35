// Lab 6: streams, solved.
#include "../main.cu"

// While one chunk is worked on, the next comes in and the one before goes out.
void yours(unsigned *host, unsigned *device, int chunks, cudaStream_t *streams) {
  int count = COUNT / chunks;
  size_t bytes = count * sizeof(unsigned);
  for (int chunk = 0; chunk < chunks; chunk++) {
    int first = chunk * count;
    CHECK(cudaMemcpyAsync(device + first, host + first, bytes, cudaMemcpyHostToDevice, streams[chunk]));
    work<<<count / BLOCK, BLOCK, 0, streams[chunk]>>>(device + first);
    CHECK(cudaMemcpyAsync(host + first, device + first, bytes, cudaMemcpyDeviceToHost, streams[chunk]));
  }
}
