// Texture objects over linear memory, pitched memory and 2D arrays: formats, address modes and filtering.
#include "conf.h"
const int W = 16, H = 8, N = 512;

template <class T> __global__ void fetch(cudaTextureObject_t t, T *out) {
  out[threadIdx.x] = tex1Dfetch<T>(t, threadIdx.x * 5 % 32);
}
__global__ void sample(cudaTextureObject_t t, const float2 *at, float *out) {
  out[GID] = tex2D<float>(t, at[GID].x, at[GID].y);
}

cudaTextureObject_t create(const cudaResourceDesc &resource, const cudaTextureDesc &how) {
  cudaTextureObject_t t;
  CK(cudaCreateTextureObject(&t, &resource, &how, nullptr));
  return t;
}

template <class Stored, class Read>
vector<Read> linear(void *data, cudaTextureReadMode mode = cudaReadModeElementType) {
  cudaResourceDesc r = {};
  r.resType = cudaResourceTypeLinear;
  r.res.linear = {data, cudaCreateChannelDesc<Stored>(), 32 * sizeof(Stored)};
  cudaTextureDesc how = {};
  how.readMode = mode;
  Buf<Read> out(32);
  fetch<Read><<<1, 32>>>(create(r, how), out);
  return out.get();
}

vector<float> lookup(const cudaResourceDesc &r, cudaTextureAddressMode mode, bool normalised,
                     cudaTextureFilterMode filter, vector<float2> at) {
  cudaTextureDesc how = {};
  how.addressMode[0] = how.addressMode[1] = mode;
  how.normalizedCoords = normalised;
  how.filterMode = filter;
  if (normalised)
    for (float2 &p : at) {
      p.x /= W;
      p.y /= H;
    }
  Buf<float2> coordinates(at);
  Buf<float> out(N);
  cudaTextureObject_t t = create(r, how);
  sample<<<N / 64, 64>>>(t, coordinates, out);
  vector<float> result = out.get();
  CK(cudaDestroyTextureObject(t));
  return result;
}

int main() {
  vector<u8> bytes = noise<u8>(512, 17);
  vector<float> image = noise<float>(W * H, 18, 256);
  Buf<u8> raw(bytes);
  Buf<float> floats(image);
  show("linear_s8", linear<s8, s8>(raw));
  show("linear_u16", linear<u16, u16>(raw));
  show("linear_s32", linear<s32, s32>(raw));
  show("linear_f32", linear<float, float>(floats));
  show("linear_uchar4", (u8 *)linear<uchar4, uchar4>(raw).data(), 128);
  show("linear_int2", (s32 *)linear<int2, int2>(raw).data(), 64);
  show("linear_float4", (float *)linear<float4, float4>(floats).data(), 128);
  vector<float> unit = linear<u8, float>(raw, cudaReadModeNormalizedFloat);
  bool ok = true;
  for (int i = 0; i < 32; i++)
    ok &= fabs(unit[i] - bytes[i * 5 % 32] / 255.0) < 1e-4;
  verdict("linear_normalised_read", ok);

  cudaChannelFormatDesc format = cudaCreateChannelDesc<float>();
  cudaResourceDesc array = {}, pitched = {};
  array.resType = cudaResourceTypeArray;
  CK(cudaMallocArray(&array.res.array.array, &format, W, H));
  CK(cudaMemcpy2DToArray(array.res.array.array, 0, 0, image.data(), W * 4, W * 4, H, cudaMemcpyHostToDevice));
  pitched.resType = cudaResourceTypePitch2D;
  auto &plane = pitched.res.pitch2D;
  plane = {nullptr, format, W, H, 0};
  CK(cudaMallocPitch(&plane.devPtr, &plane.pitchInBytes, W * 4, H));
  CK(cudaMemcpy2D(plane.devPtr, plane.pitchInBytes, image.data(), W * 4, W * 4, H, cudaMemcpyHostToDevice));

  vector<float2> around(N), inside(N); // `around` stays clear of texel boundaries
  for (int i = 0; i < N; i++) {
    around[i] = make_float2((int)(mix(i) % (6 * W)) * 0.5f - W + 0.25f, (int)(mix(i + N) % (6 * H)) * 0.5f - H + 0.25f);
    inside[i] = make_float2(0.5f + mix(i) % 1499 / 100.0f, 0.5f + mix(i + N) % 699 / 100.0f);
  }
  show("array_clamp", lookup(array, cudaAddressModeClamp, false, cudaFilterModePoint, around));
  show("array_border", lookup(array, cudaAddressModeBorder, false, cudaFilterModePoint, around));
  show("array_normalised_clamp", lookup(array, cudaAddressModeClamp, true, cudaFilterModePoint, around));
  show("array_wrap", lookup(array, cudaAddressModeWrap, true, cudaFilterModePoint, around));
  show("array_mirror", lookup(array, cudaAddressModeMirror, true, cudaFilterModePoint, around));
  show("pitched_clamp", lookup(pitched, cudaAddressModeClamp, false, cudaFilterModePoint, around));

  // Filter weights have eight fractional bits, so each axis may be off by 1/256 of the range of values.
  vector<float> smooth = lookup(array, cudaAddressModeClamp, false, cudaFilterModeLinear, inside);
  ok = true;
  for (int i = 0; i < N; i++) {
    double x = inside[i].x - 0.5, y = inside[i].y - 0.5, fx = x - (int)x, fy = y - (int)y;
    const float *p = &image[(int)y * W + (int)x];
    ok &= fabs(smooth[i] - ((1 - fy) * ((1 - fx) * p[0] + fx * p[1]) + fy * ((1 - fx) * p[W] + fx * p[W + 1]))) <= 2.0;
  }
  verdict("array_bilinear", ok);
}
