// Radix-2 FFT in shared memory, single and double precision, with the assembler's optimiser off.
// nvcc: -fmad=false -Xptxas -O0
#include "conf.h"
const int LOG = 8, N = 1 << LOG, BATCH = 3;

// Twiddles come from half-angle recurrences, which need only correctly rounded operations.
template <class T> __global__ void make_twiddles(T *w) {
  T re = 1, im = 0, c = 0, s = -1;
  for (int bit = LOG - 2; bit >= 0; bit--) {
    if (threadIdx.x >> bit & 1) {
      T t = re * c - im * s;
      im = re * s + im * c;
      re = t;
    }
    c = sqrt((1 + c) / 2);
    s = s / (2 * c);
  }
  w[2 * threadIdx.x] = re;
  w[2 * threadIdx.x + 1] = im;
}

template <class T> __global__ void fft(T *data, const T *w, T sign, T scale) {
  __shared__ T re[N], im[N];
  data += blockIdx.x * 2 * N;
  for (u32 i = threadIdx.x; i < N; i += N / 2) {
    u32 j = __brev(i) >> (32 - LOG);
    re[j] = data[2 * i];
    im[j] = data[2 * i + 1];
  }
  for (int half = 1; half < N; half *= 2) {
    __syncthreads();
    int k = threadIdx.x % half, lo = (threadIdx.x - k) * 2 + k, hi = lo + half;
    T c = w[k * (N / half)], s = sign * w[k * (N / half) + 1];
    T x = fma(re[hi], c, -(im[hi] * s)), y = fma(re[hi], s, im[hi] * c);
    re[hi] = re[lo] - x;
    im[hi] = im[lo] - y;
    re[lo] += x;
    im[lo] += y;
  }
  __syncthreads();
  for (u32 i = threadIdx.x; i < N; i += N / 2) {
    data[2 * i] = re[i] * scale;
    data[2 * i + 1] = im[i] * scale;
  }
}

template <class T> void run(const char *type, double tolerance) {
  vector<T> signal = noise<T>(2 * N * BATCH, 12, 1000);
  Buf<T> data(signal), w(N);
  make_twiddles<T><<<1, N / 2>>>(w);
  printf("%s_", type);
  show("twiddles", w);
  fft<T><<<BATCH, N / 2>>>(data, w, 1, 1);
  printf("%s_", type);
  show("forward", data);
  fft<T><<<BATCH, N / 2>>>(data, w, -1, (T)1 / N);
  vector<T> back = data.get();
  printf("%s_", type);
  show("inverse", back);
  bool ok = true;
  for (size_t i = 0; i < back.size(); i++)
    ok &= fabs(back[i] - signal[i]) < tolerance;
  printf("%s_", type);
  verdict("round_trip", ok);
}

int main() {
  run<float>("f32", 1e-2);
  run<double>("f64", 1e-10);
}
