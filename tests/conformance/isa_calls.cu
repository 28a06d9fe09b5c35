// Device calls: recursion, function pointers, virtual functions, and aggregates passed and returned by value.
#include "conf.h"

__device__ __noinline__ u32 tree(u32 n, u32 salt) {
  return n < 2 ? n + salt : tree(n - 1, salt) * 3 ^ tree(n - 2, salt + 1);
}
__device__ __noinline__ u32 pong(u32 n, u32 *trail);
__device__ __noinline__ u32 ping(u32 n, u32 *trail) {
  u32 mine = *trail + n;
  return n ? pong(n - 1, &mine) + mine : mine;
}
__device__ __noinline__ u32 pong(u32 n, u32 *trail) {
  *trail = mix(*trail);
  return n ? ping(n - 1, trail) * 5 : 7;
}

__device__ u32 f_add(u32 a, u32 b) { return a + b; }
__device__ u32 f_gcd(u32 a, u32 b) {
  while (b) {
    u32 t = a % b;
    a = b;
    b = t;
  }
  return a;
}
__device__ u32 f_mix(u32 a, u32 b) { return mix(a) ^ b; }
__device__ u32 f_tree(u32 a, u32 b) { return tree(a & 3, b); }
typedef u32 (*Binary)(u32, u32);
__device__ Binary table[4] = {f_add, f_gcd, f_mix, f_tree};

struct Shape {
  u32 size;
  __device__ virtual u32 area() const = 0;
  __device__ virtual u32 corners() const { return 4; }
};
struct Square : Shape {
  __device__ u32 area() const override { return size * size; }
};
struct Strip : Shape {
  __device__ u32 area() const override { return size * 3 + corners(); }
};
struct Wedge : Shape {
  __device__ u32 area() const override { return size * size / 2; }
  __device__ u32 corners() const override { return 3; }
};
__device__ __noinline__ u32 measure(const Shape *s) { return s->area() * 8 + s->corners(); }

struct Record {
  u8 tag;
  double weight;
  u16 part[5];
  u64 id;
};
__device__ __noinline__ Record bump(Record r, int k) {
  r.tag += k;
  r.weight += k;
  r.part[k % 5] ^= r.tag;
  r.id *= r.part[1];
  return r;
}
__device__ __noinline__ u64 wide(u64 a, u64 b, u64 c, u64 d, u64 e, u64 f, u64 g, u64 h, s8 i, float j, u16 k) {
  return a + 2 * b + 3 * c + 5 * d + 7 * e + 11 * f + 13 * g + 17 * h + i + (u64)j + k;
}

__global__ void calls(const u32 *in, u64 *out, Binary from_host) {
  const int n = gridDim.x * blockDim.x;
  u32 x = in[GID], y = in[GID ^ 1], trail = y;
  out += GID;
  out[0] = tree(x % 8, y);
  out[n] = ping(x % 7, &trail);
  out[2 * n] = table[x >> 4 & 3](x, y);
  out[3 * n] = from_host(x >> 12, y >> 12);
  Square a;
  Strip b;
  Wedge c;
  Shape *s = x % 3 == 0 ? (Shape *)&a : x % 3 == 1 ? (Shape *)&b : (Shape *)&c;
  s->size = y & 1023;
  out[4 * n] = measure(s);
  Record r = {(u8)x, (double)y, {1, (u16)y, 3, 4, 5}, x};
  for (u32 k = 0; k < (y & 3) + 1; k++)
    r = bump(r, k + (x & 7));
  out[5 * n] = r.id + r.tag + (u64)r.weight + r.part[x % 5];
  out[6 * n] = wide(x, y, r.id, ~r.id, x ^ y, (u64)x << 32, y >> 3, x & y, (s8)x, (float)(y & 255), (u16)y);
}

int main() {
  Binary host_table[4];
  CK(cudaMemcpyFromSymbol(host_table, table, sizeof host_table));
  Buf<u32> in(noise<u32>(128, 2));
  Buf<u64> out(7 * 128);
  calls<<<2, 64>>>(in, out, host_table[1]);
  show_rows({"recursion", "mutual_recursion", "pointer_table", "pointer_argument", "virtual", "struct_by_value",
             "many_arguments"},
            out);
}
