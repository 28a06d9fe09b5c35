// Surface reads and writes in one to three dimensions, boundary modes, and 3D, layered and gather textures.
#include "conf.h"
const int W = 16, H = 8, D = 4;

__global__ void fill(cudaSurfaceObject_t line, cudaSurfaceObject_t plane, cudaSurfaceObject_t volume,
                     cudaSurfaceObject_t layers) {
  int x = threadIdx.x, y = threadIdx.y, z = blockIdx.x;
  u32 v = mix((z * H + y) * W + x + 1);
  if (y == 0 && z == 0)
    surf1Dwrite(make_uint4(v, ~v, v >> 3, x), line, x * 16);
  if (z == 0)
    surf2Dwrite(v, plane, x * 4, y);
  if (z == 1)
    surf2Dwrite(v, plane, (x + W) * 4, y, cudaBoundaryModeZero); // out of range, so dropped
  surf3Dwrite((u16)v, volume, x * 2, y, z);
  surf2DLayeredwrite((u8)v, layers, x, y, z);
}

__global__ void read_surfaces(cudaSurfaceObject_t line, cudaSurfaceObject_t plane, cudaSurfaceObject_t volume,
                              cudaSurfaceObject_t layers, u32 *out) {
  int t = threadIdx.x, x = t % W, y = t / W;
  uint4 v = surf1Dread<uint4>(line, x * 16);
  out[t] = v.x + 3 * v.y + 5 * v.z + 7 * v.w;
  out[128 + t] = surf2Dread<u32>(plane, (2 * x - 8) * 4, 2 * y - 4, cudaBoundaryModeZero);
  out[256 + t] = surf2Dread<u32>(plane, (2 * x - 8) * 4, 2 * y - 4, cudaBoundaryModeClamp);
  out[384 + t] = surf3Dread<u16>(volume, x * 2, y, t % 3 + 1);
  out[512 + t] = surf2DLayeredread<u8>(layers, x, y, t % D);
}

__global__ void read_textures(cudaTextureObject_t line, cudaTextureObject_t plane, cudaTextureObject_t volume,
                              cudaTextureObject_t layers, u32 *out) {
  int t = threadIdx.x;
  float x = t % W + 0.5f, y = t / W + 0.5f;
  out[t] = tex1D<uint4>(line, x + 2).z;
  uint4 g = tex2Dgather<uint4>(plane, x + 0.5f, y + 0.5f, 0);
  out[128 + t] = g.x + 3 * g.y + 5 * g.z + 7 * g.w;
  out[256 + t] = tex3D<u16>(volume, x, y, t % 5 + 0.5f);
  out[384 + t] = tex2DLayered<u8>(layers, x, y, t % D);
}

struct Image {
  cudaArray_t array;
  cudaSurfaceObject_t surface;
  cudaTextureObject_t texture;
};
template <class T> Image create(int height, int depth, unsigned flags) {
  Image image;
  cudaChannelFormatDesc format = cudaCreateChannelDesc<T>();
  CK(cudaMalloc3DArray(&image.array, &format, make_cudaExtent(W, height, depth), flags | cudaArraySurfaceLoadStore));
  cudaResourceDesc r = {};
  r.resType = cudaResourceTypeArray;
  r.res.array.array = image.array;
  cudaTextureDesc how = {};
  for (auto &mode : how.addressMode)
    mode = cudaAddressModeClamp;
  CK(cudaCreateSurfaceObject(&image.surface, &r));
  CK(cudaCreateTextureObject(&image.texture, &r, &how, nullptr));
  return image;
}

int main() {
  Image line = create<uint4>(0, 0, 0), plane = create<u32>(H, 0, cudaArrayTextureGather);
  Image volume = create<u16>(H, D, 0), layers = create<u8>(H, D, cudaArrayLayered);
  fill<<<D, dim3(W, H)>>>(line.surface, plane.surface, volume.surface, layers.surface);
  vector<u32> copy(W * H);
  CK(cudaMemcpy2DFromArray(copy.data(), W * 4, plane.array, 0, 0, W * 4, H, cudaMemcpyDeviceToHost));
  show("written_2d", copy);
  Buf<u32> from_surfaces(5 * 128), from_textures(4 * 128);
  read_surfaces<<<1, 128>>>(line.surface, plane.surface, volume.surface, layers.surface, from_surfaces);
  show_rows({"surface_1d", "surface_2d_zero", "surface_2d_clamp", "surface_3d", "surface_layered"}, from_surfaces);
  read_textures<<<1, 128>>>(line.texture, plane.texture, volume.texture, layers.texture, from_textures);
  show_rows({"texture_1d", "texture_gather", "texture_3d", "texture_layered"}, from_textures);
  for (Image &i : vector<Image>{line, plane, volume, layers}) {
    CK(cudaDestroySurfaceObject(i.surface));
    CK(cudaDestroyTextureObject(i.texture));
    CK(cudaFreeArray(i.array));
  }
}
