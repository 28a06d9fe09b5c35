// Device buffers, hashing, input generation and operation tables for the conformance programs.
#pragma once
#include <cuda_runtime.h>
#include <cmath>
#include <cstdio>
#include <cstdlib>
#include <cstring>
#include <vector>
using std::vector;
typedef unsigned char u8;
typedef unsigned short u16;
typedef unsigned u32;
typedef unsigned long long u64;
typedef signed char s8;
typedef short s16;
typedef int s32;
typedef long long s64;
#define FULL 0xffffffffu
#define GID (blockIdx.x * blockDim.x + threadIdx.x)
#define CK(...)                                                                                                        \
  do {                                                                                                                 \
    cudaError_t e_ = (__VA_ARGS__);                                                                                    \
    if (e_ != cudaSuccess) {                                                                                           \
      printf("line %d: %s\n", __LINE__, cudaGetErrorName(e_));                                                         \
      exit(1);                                                                                                         \
    }                                                                                                                  \
  } while (0)

template <class To, class From> To bits(From x) {
  To y;
  memcpy(&y, &x, sizeof y);
  return y;
}
template <class T> u64 word(T x) { return (u64)x; }
inline u64 word(float x) { return x != x ? 0x7fc00000u : bits<u32>(x); }
inline u64 word(double x) { return x != x ? 0x7ff8000000000000ull : bits<u64>(x); }
template <class T> u64 digest(const T *p, size_t n, u64 h = 1) {
  for (size_t i = 0; i < n; i++) {
    h = (h ^ word(p[i])) * 0x9e3779b97f4a7c15ull + 1;
    h ^= h >> 29;
  }
  return h;
}
template <class T> void show(const char *label, const T *p, size_t n) { printf("%s %016llx\n", label, digest(p, n)); }
template <class T> void show(const char *label, const vector<T> &v) { show(label, v.data(), v.size()); }
inline void verdict(const char *label, bool ok) { printf("%s %s\n", label, ok ? "ok" : "bad"); }
inline void status(const char *label, cudaError_t e) { printf("%s %s\n", label, cudaGetErrorName(e)); }
__host__ __device__ inline u32 mix(u32 x) {
  x *= 0x9e3779b1u;
  x ^= x >> 15;
  x *= 0x2c1b3c6du;
  return x ^ (x >> 13);
}

// n values: in [0, range), or any 32-bit pattern converted to T when range is 0.
template <class T> vector<T> noise(size_t n, u32 seed, u32 range = 0) {
  vector<T> v(n);
  for (size_t i = 0; i < n; i++) {
    u32 r = mix(seed * 0x10001u + (u32)i + 1);
    v[i] = (T)(range ? r % range : r);
  }
  return v;
}

template <class T> struct Buf {
  T *p;
  size_t n;
  Buf(const vector<T> &v) : n(v.size()) {
    CK(cudaMalloc(&p, n * sizeof(T)));
    put(v);
  }
  explicit Buf(size_t count, T fill = T()) : Buf(vector<T>(count, fill)) {}
  Buf(const Buf &) = delete;
  ~Buf() { cudaFree(p); }
  operator T *() const { return p; }
  void put(const vector<T> &v) { CK(cudaMemcpy(p, v.data(), n * sizeof(T), cudaMemcpyHostToDevice)); }
  vector<T> get() const {
    vector<T> v(n);
    CK(cudaGetLastError());
    CK(cudaMemcpy(v.data(), p, n * sizeof(T), cudaMemcpyDeviceToHost));
    return v;
  }
};
template <class T> void show(const char *label, const Buf<T> &b) { show(label, b.get()); }
// One line per label; the buffer holds one equally long row for each.
template <class T> void show_rows(const vector<const char *> &labels, const Buf<T> &b) {
  vector<T> v = b.get();
  size_t row = v.size() / labels.size();
  for (size_t i = 0; i < labels.size(); i++)
    show(labels[i], &v[i * row], row);
}
