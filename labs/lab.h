// What the labs' programs share: arguments, inputs, arrays on the card, and the lines that report a result.
#pragma once
#include <cstdio>
#include <cstdlib>
#include <vector>

// `m2s-rs grade` defines LAB_KEY and LAB_SEED when it builds a lab's own program, and believes only lines with that
// key.
#ifdef LAB_KEY
#define QUOTE_(word) #word
#define QUOTE(word) QUOTE_(word)
#define LINE_START QUOTE(LAB_KEY) " "
// Ends the declaration of the student's kernel. In grading it gets an empty body, which the submission's replaces.
// clang-format off
#define SUBMITTED {}
// clang-format on
#else
#define LAB_SEED 1
#define LINE_START ""
#define SUBMITTED
#endif

// Keeps a host function whole and under its own name, so that it can be timed.
#define TIMED __attribute__((noinline, noclone))

// The program's argument number `index`, which must be from `lowest` to `highest`.
static inline int argument(int argc, char **argv, int index, int fallback, int lowest, int highest) {
  if (index >= argc)
    return fallback;
  char *end;
  long value = strtol(argv[index], &end, 10);
  if (end == argv[index] || *end || value < lowest || value > highest) {
    printf(LINE_START "FAIL: argument %d must be a number from %d to %d\n", index, lowest, highest);
    exit(1);
  }
  return value;
}

static inline int power_of_two(int value) {
  if (value & (value - 1)) {
    printf(LINE_START "FAIL: %d is no power of two\n", value);
    exit(1);
  }
  return value;
}

// Random numbers below `limit`. Each call gives new ones, and each run the same.
static inline std::vector<int> numbers(int count, int limit = 1021) {
  static unsigned long long state = LAB_SEED;
  std::vector<int> values(count);
  for (int &value : values) {
    state = state * 6364136223846793005 + 1442695040888963407;
    value = (state >> 32) * limit >> 32;
  }
  return values;
}

// The CPU cycles that `work()` takes.
template <class Work> static double cycles_of(Work work) {
  unsigned long long start = __builtin_ia32_rdtsc();
  work();
  return __builtin_ia32_rdtsc() - start;
}

// Prints a number for the reader, for a sweep's `printed` columns and for a lab's requirements. Its name is one word.
static inline void report(const char *name, double value, const char *unit = "") {
  printf(LINE_START "%s %.6g%s%s\n", name, value, *unit ? " " : "", unit);
}

// The program's last line and its exit status.
static inline int verdict(bool right) {
  puts(right ? LINE_START "PASS" : LINE_START "FAIL: wrong result");
  return !right;
}

#ifdef __CUDACC__
#define CHECK(call) check((call), __FILE__, __LINE__)

static inline void check(cudaError_t error, const char *file, int line) {
  if (error != cudaSuccess) {
    printf(LINE_START "FAIL %s:%d: %s\n", file, line, cudaGetErrorString(error));
    exit(1);
  }
}

namespace {
// An array in the card's memory.
struct DeviceArray {
  int *data;
  size_t count;

  explicit DeviceArray(const std::vector<int> &values) : count(values.size()) {
    CHECK(cudaMalloc(&data, count * sizeof(int)));
    CHECK(cudaMemcpy(data, values.data(), count * sizeof(int), cudaMemcpyHostToDevice));
  }
  explicit DeviceArray(int zeros) : DeviceArray(std::vector<int>(zeros)) {}
  DeviceArray(const DeviceArray &) = delete;
  ~DeviceArray() { cudaFree(data); }

  std::vector<int> read() const {
    std::vector<int> values(count);
    CHECK(cudaGetLastError());
    CHECK(cudaMemcpy(values.data(), data, count * sizeof(int), cudaMemcpyDeviceToHost));
    return values;
  }
};
} // namespace
#endif
