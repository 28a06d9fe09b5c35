// Device printf with every flag, width and precision, strings in each address space, and its return value.
#include "conf.h"
__constant__ char in_constant[] = "constant";

__global__ void integers(const s64 *values, int count) {
  for (int i = 0; i < count; i++) {
    int n = values[i];
    printf("[%d] [%5d] [%-5d] [%05d] [%+.3d] [% 08d] [%.0d] [%8.4d] [%-+8d] [%u]\n", n, n, n, n, n, n, n, n, n, n);
    printf("[%x] [%#X] [%#010x] [%#.0o] [%#8o] [%hx] [%lli] [%020llu] [%#llx] [%ld]\n", n, n, n, n, n, n, values[i],
           values[i], values[i], (long)values[i]);
  }
}

__global__ void reals(const double *values, int count) {
  for (int i = 0; i < count; i++) {
    double x = values[i];
    printf("[%f] [%.0f] [%#.0f] [%012.3f] [%-+12.1f] [% .20f] [%lf]\n", x, x, x, x, x, x, x);
    printf("[%e] [%.0e] [%#.0E] [%015.2e] [%g] [%.0g] [%#g] [%.12G] [%10.3g]\n", x, x, x, x, x, x, x, x, x);
    printf("[%a] [%.0a] [%.3A] [%020a] [%.15a]\n", x, x, x, x, x);
  }
}

__global__ void strings(int zero) {
  __shared__ char in_shared[4];
  in_shared[zero] = 's', in_shared[1] = 'h', in_shared[2] = 0;
  printf("%s %s [%5c] [%-3c] [%6.2s] %p %p\n", in_shared, in_constant, 'a', 'b', "xyz", (void *)(size_t)zero,
         (void *)0xbeef0);
  printf("counts %d", printf("%d %f %s ", 1, 2.0, "three"));
  printf(" and %d\n", printf(" none"));
}

int main() {
  Buf<s64> whole(vector<s64>{0, 7, -1, 123456, -2147483648ll, 0x123456789abcdef0ll});
  Buf<double> real(vector<double>{0.0, -0.0, 0.5, 2.5, -1.0 / 3, 99999.95, 0.00001234, 0.0001, 123456789.0, 1e21,
                                  4.9e-324, -INFINITY, NAN});
  integers<<<1, 1>>>(whole, whole.n);
  reals<<<1, 1>>>(real, real.n);
  strings<<<1, 1>>>(0);
  CK(cudaDeviceSynchronize());
}
