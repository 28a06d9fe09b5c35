// Lab 6: streams. Argument: the number of chunks, a power of two.
#include "../../lab.h"

enum { COUNT = 1 << 18, BLOCK = 256, ROUNDS = 96, MOST_CHUNKS = 64 };

__host__ __device__ inline unsigned scramble(unsigned value) {
  for (int round = 0; round < ROUNDS; round++)
    value = value * value + round;
  return value;
}

__global__ void work(unsigned *values) {
  int i = blockIdx.x * blockDim.x + threadIdx.x;
  values[i] = scramble(values[i]);
}

// Copies the values in, works on them and copies them out. Each step waits for the one before.
void in_turn(unsigned *host, unsigned *device, int, cudaStream_t *) {
  CHECK(cudaMemcpyAsync(device, host, COUNT * sizeof(unsigned), cudaMemcpyHostToDevice));
  work<<<COUNT / BLOCK, BLOCK>>>(device);
  CHECK(cudaMemcpyAsync(host, device, COUNT * sizeof(unsigned), cudaMemcpyDeviceToHost));
}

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

int main(int argc, char **argv) {
  int chunks = power_of_two(argument(argc, argv, 1, 4, 1, MOST_CHUNKS));
  unsigned *host, *device;
  CHECK(cudaMallocHost(&host, COUNT * sizeof(unsigned)));
  CHECK(cudaMalloc(&device, COUNT * sizeof(unsigned)));
  cudaStream_t streams[MOST_CHUNKS];
  for (cudaStream_t &stream : streams)
    CHECK(cudaStreamCreate(&stream));
  cudaEvent_t start, end;
  CHECK(cudaEventCreate(&start));
  CHECK(cudaEventCreate(&end));

  bool right = true;
  for (auto version : {in_turn, yours}) {
    for (int i = 0; i < COUNT; i++)
      host[i] = i;
    CHECK(cudaEventRecord(start));
    version(host, device, chunks, streams);
    CHECK(cudaEventRecord(end));
    CHECK(cudaDeviceSynchronize());
    float milliseconds;
    CHECK(cudaEventElapsedTime(&milliseconds, start, end));
    printf("%s %.1f us\n", version == yours ? "yours" : "in_turn", milliseconds * 1000);
    for (int i = 0; i < COUNT; i += 251)
      right &= host[i] == scramble(i);
  }
  CHECK(cudaFree(device));
  CHECK(cudaFreeHost(host));
  return verdict(right);
}
