// Lab 6: streams. Argument: the number of chunks, a power of two.
#include "../lab.h"

enum { COUNT = 1 << 18, BLOCK = 256, ROUNDS = 96, MOST_CHUNKS = 64 };

static __host__ __device__ unsigned scramble(unsigned value) {
  for (int round = 0; round < ROUNDS; round++)
    value = value * value + round;
  return value;
}

static __global__ void work(unsigned *values) {
  int i = blockIdx.x * blockDim.x + threadIdx.x;
  values[i] = scramble(values[i]);
}

// Copies the values in, works on them and copies them out. Each step waits for the one before.
static void in_turn(unsigned *host, unsigned *device, int, cudaStream_t *) {
  CHECK(cudaMemcpyAsync(device, host, COUNT * sizeof(unsigned), cudaMemcpyHostToDevice));
  work<<<COUNT / BLOCK, BLOCK>>>(device);
  CHECK(cudaMemcpyAsync(host, device, COUNT * sizeof(unsigned), cudaMemcpyDeviceToHost));
}

// In overlap.cu.
void yours(unsigned *host, unsigned *device, int chunks, cudaStream_t *streams);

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
    std::vector<int> values = numbers(COUNT, 1 << 30);
    for (int i = 0; i < COUNT; i++)
      host[i] = values[i];
    CHECK(cudaEventRecord(start));
    version(host, device, chunks, streams);
    CHECK(cudaEventRecord(end));
    CHECK(cudaDeviceSynchronize());
    float milliseconds;
    CHECK(cudaEventElapsedTime(&milliseconds, start, end));
    report(version == yours ? "yours" : "in_turn", milliseconds * 1000, "us");
    // The result depends only on whether the value was odd, since squaring shifts out all else.
    const unsigned expected[] = {scramble(0), scramble(1)};
    for (int i = 0; i < COUNT; i++)
      right &= host[i] == expected[values[i] & 1];
  }
  CHECK(cudaFree(device));
  CHECK(cudaFreeHost(host));
  return verdict(right);
}
