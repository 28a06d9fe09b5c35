// Latencies in cycles, from chains in which each operation needs the result of the one before.
// nvcc: -std=c++17
#include "measure.h"

// One link of a chain for each PTX operation. The operand is a run-time value, so that nothing folds.
#define OPERATION(name, Type, constraint, ptx)                                                                         \
  struct name {                                                                                                        \
    typedef Type Value;                                                                                                \
    static __device__ void apply(Type &x, Type operand) {                                                              \
      asm volatile(ptx : "+" constraint(x) : constraint(operand));                                                     \
    }                                                                                                                  \
  }
OPERATION(Add, int, "r", "add.s32 %0, %0, %1; xor.b32 %0, %0, %1;");
OPERATION(Multiply, int, "r", "mul.lo.s32 %0, %0, %0;");
OPERATION(Divide, int, "r", "div.s32 %0, %1, %0;");
OPERATION(Fma32, float, "f", "fma.rn.f32 %0, %0, %1, %1;");
OPERATION(Fma64, double, "d", "fma.rn.f64 %0, %0, %1, %1;");
OPERATION(Sine, float, "f", "sin.approx.f32 %0, %0;");
OPERATION(Rsqrt, float, "f", "rsqrt.approx.f32 %0, %0;");
// The negation is free, and keeps the compiler from proving that the range check is idle.
OPERATION(Exp2, float, "f", "neg.f32 %0, %0; ex2.approx.f32 %0, %0;");

template <class Operation, int links>
__global__ void chain(typename Operation::Value *data, int passes, unsigned *cycles) {
  typename Operation::Value x = data[0] + 3, operand = data[1] + 1000;
  // Only the last pass counts. The first fills the instruction cache.
#pragma unroll 1
  for (int pass = 0; pass < passes; pass++) {
    unsigned start = cycle_count();
#pragma unroll
    for (int link = 0; link < links; link++)
      Operation::apply(x, operand);
    data[0] = x;
    *cycles = cycle_count() - start;
  }
}

// The difference of two chains leaves out the cost of reading the clock.
template <class Operation> double arithmetic(const char *) {
  auto data = zeros<typename Operation::Value>(2);
  unsigned *cycles = allocate<unsigned>(2);
  chain<Operation, 7><<<1, 1>>>(data, 2, cycles);
  chain<Operation, 21><<<1, 1>>>(data, 2, cycles + 1);
  return (fetch(cycles + 1) - fetch(cycles)) / 14.0;
}

// A chase follows STEPS pointers in each pass, and each holds the very address of the next load.
constexpr int STEPS = 256;
enum Path { GLOBAL, TEXTURE, LOCAL, SHARED, CONSTANT };
__constant__ unsigned constant_ring[STEPS * 64];

template <Path path, class Address> __device__ void chase(Address address, int passes, unsigned *result) {
#pragma unroll 1
  for (int pass = 0; pass < passes; pass++) {
    unsigned start = cycle_count();
#pragma unroll 64
    for (int step = 0; step < STEPS; step++) {
      if constexpr (path == GLOBAL)
        asm volatile("ld.global.u64 %0, [%0];" : "+l"(address));
      else if constexpr (path == TEXTURE)
        asm volatile("ld.global.nc.u64 %0, [%0];" : "+l"(address));
      else if constexpr (path == LOCAL)
        asm volatile("ld.local.u32 %0, [%0];" : "+r"(address)::"memory");
      else if constexpr (path == SHARED)
        asm volatile("ld.shared.u32 %0, [%0];" : "+r"(address)::"memory");
      else
        asm volatile("ld.const.u32 %0, [%0];" : "+r"(address));
    }
    result[1] = address;
    result[0] = cycle_count() - start;
  }
}

__global__ void link_ring(char *ring, size_t stride, int nodes) {
  for (int node = threadIdx.x; node < nodes; node += blockDim.x)
    *(char **)(ring + node * stride) = ring + (node + 1) % nodes * stride;
}

template <Path path> __global__ void chase_global(char *ring, int passes, unsigned *result) {
  chase<path>((size_t)ring, passes, result);
}

// Two passes over a ring of `nodes`. With more than 2 * STEPS of them, every load goes to DRAM.
template <Path path> double global_latency(size_t stride, int nodes) {
  char *ring = allocate<char>(stride * nodes);
  unsigned *result = allocate<unsigned>(2);
  link_ring<<<1, 32>>>(ring, stride, nodes);
  zeros<char>(4 * attribute(cudaDevAttrL2CacheSize));
  chase_global<path><<<1, 1>>>(ring, 2, result);
  return fetch(result) / double(STEPS);
}

__global__ void chase_local(int nodes, unsigned *result) {
  unsigned ring[16];
  for (int node = 0; node < nodes; node++)
    ring[node] = __cvta_generic_to_local(&ring[(node + 1) % nodes]);
  chase<LOCAL>(unsigned(__cvta_generic_to_local(ring)), 2, result);
}

// Each thread chases a word of its own, and all those words are in one bank.
__global__ void chase_shared(unsigned *result) {
  __shared__ unsigned rows[32][64];
  unsigned address = __cvta_generic_to_shared(rows[threadIdx.x]);
  rows[threadIdx.x][0] = address;
  chase<SHARED>(address, 2, result);
}

__global__ void constant_address(unsigned *result) { *result = __cvta_generic_to_constant(constant_ring); }
__global__ void chase_constant(unsigned start, unsigned *result) { chase<CONSTANT>(start, 2, result); }

template <class Launch> double per_step(Launch launch) {
  unsigned *result = allocate<unsigned>(2);
  launch(result);
  return fetch(result) / double(STEPS);
}

double constant_latency(const char *kibibytes) {
  return per_step([=](unsigned *result) {
    constant_address<<<1, 1>>>(result);
    static unsigned ring[STEPS * 64];
    unsigned start = fetch(result), nodes = atoi(kibibytes) * 4;
    for (unsigned node = 0; node < nodes; node++)
      ring[node * 64] = start + (node + 1) % nodes * 256;
    check(cudaMemcpyToSymbol(constant_ring, ring, sizeof ring));
    chase_constant<<<1, 1>>>(start, result);
  });
}

// The time of a load of one word, with or without an atomic addition to it by every thread just before.
template <bool shared, bool atomic> __global__ void load_after_atomic(int *global, int passes, unsigned *cycles) {
  __shared__ int words[32];
  int *word = (shared ? words : global) + threadIdx.y;
  volatile int *sink = words + 1;
#pragma unroll 1
  for (int pass = 0; pass < passes; pass++) {
    unsigned start = cycle_count();
    if (atomic)
      atomicAdd(word + threadIdx.x / 32, threadIdx.x + 1);
    *sink = *(volatile int *)word;
    *cycles = cycle_count() - start;
  }
}

template <bool shared> double atomic_latency(const char *threads) {
  int *word = zeros<int>(1);
  unsigned *cycles = allocate<unsigned>(2);
  load_after_atomic<shared, false><<<1, atoi(threads)>>>(word, 3, cycles);
  load_after_atomic<shared, true><<<1, atoi(threads)>>>(word, 3, cycles + 1);
  return fetch(cycles + 1) - fetch(cycles);
}

const Benchmark BENCHMARKS[] = {
    // The compiler would merge a chain of additions, so each is followed by an XOR, which takes as long.
    {"iadd", [](const char *) { return arithmetic<Add>("") / 2; }},
    {"imul", arithmetic<Multiply>},
    {"sdiv", arithmetic<Divide>},
    {"fma32", arithmetic<Fma32>},
    {"fma64", arithmetic<Fma64>},
    {"sin", arithmetic<Sine>},
    {"rsqrt", arithmetic<Rsqrt>},
    {"ex2", arithmetic<Exp2>},
    {"shared", [](const char *ways) { return per_step([=](unsigned *to) { chase_shared<<<1, atoi(ways)>>>(to); }); }},
    {"l1", [](const char *) { return per_step([](unsigned *to) { chase_local<<<1, 1>>>(16, to); }); }},
    {"constant", constant_latency},
    {"texture", [](const char *) { return global_latency<TEXTURE>(128, 16); }},
    {"l2", [](const char *) { return global_latency<GLOBAL>(128, STEPS); }},
    {"dram", [](const char *) { return global_latency<GLOBAL>(1024, 4 * STEPS); }},
    {"texture_dram", [](const char *) { return global_latency<TEXTURE>(1024, 4 * STEPS); }},
    {"tlb_miss", [](const char *) { return global_latency<GLOBAL>(2 << 20, 2 * STEPS + 1); }},
    {"atomic_shared", atomic_latency<true>},
    {"atomic_global", atomic_latency<false>},
};

int main(int argc, char **argv) { return run_benchmark(BENCHMARKS, argc, argv); }
