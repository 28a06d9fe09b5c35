// What every lab's host code needs.
#pragma once
#include <cstdio>
#include <cstdlib>
#include <vector>

#define CHECK(call) check((call), __FILE__, __LINE__)

inline void check(cudaError_t error, const char *file, int line) {
  if (error != cudaSuccess) {
    printf("FAIL %s:%d: %s\n", file, line, cudaGetErrorString(error));
    exit(1);
  }
}

// The program's argument number `index`, which must be from `lowest` to `highest`.
inline int argument(int argc, char **argv, int index, int fallback, int lowest, int highest) {
  if (index >= argc)
    return fallback;
  char *end;
  long value = strtol(argv[index], &end, 10);
  if (end == argv[index] || *end || value < lowest || value > highest) {
    printf("FAIL: argument %d must be a number from %d to %d\n", index, lowest, highest);
    exit(1);
  }
  return value;
}

inline int power_of_two(int value) {
  if (value & (value - 1)) {
    printf("FAIL: %d is no power of two\n", value);
    exit(1);
  }
  return value;
}

// Small numbers, no two neighbours alike.
inline std::vector<int> numbers(int count) {
  std::vector<int> values(count);
  for (int i = 0; i < count; i++)
    values[i] = i * 7 % 1021;
  return values;
}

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

inline int verdict(bool right) {
  puts(right ? "PASS" : "FAIL: wrong result");
  return !right;
}
