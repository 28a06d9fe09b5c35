// The kinds of texture fetch and surface access that the conformance programs lack. Every value is worked out here
// from the formulas of the CUDA programming guide. With an argument, it causes the fault of that name instead.
#include <cstdio>
#include <cstring>
#include <vector>

texture<float, cudaTextureType1D> line_reference;
surface<void, cudaSurfaceType1DLayered> rows_reference;
__device__ int failures;

__device__ void expect(int line, float actual, float expected) {
  if (actual != expected)
    printf("line %d: %g, not %g\n", line, actual, expected), atomicAdd(&failures, 1);
}
#define EXPECT(actual, expected) expect(__LINE__, actual, expected)

const int SIDE = 8, LEVELS = 4;

// Texel (x, y, z) holds base + x + 10 y + 100 z.
void fill(cudaArray_t array, int width, int height, int depth, float base = 0) {
  std::vector<float> texels;
  for (int i = 0; i < width * height * depth; i++)
    texels.push_back(base + i % width + 10 * (i / width % height) + 100 * (i / width / height));
  cudaMemcpy3DParms copy = {};
  copy.srcPtr = make_cudaPitchedPtr(texels.data(), width * sizeof(float), width, height);
  copy.dstArray = array;
  copy.extent = make_cudaExtent(width, height, depth);
  copy.kind = cudaMemcpyHostToDevice;
  cudaMemcpy3D(&copy);
}

cudaResourceDesc array_of(int width, int height, int depth, unsigned flags = 0) {
  cudaResourceDesc resource = {cudaResourceTypeArray};
  cudaChannelFormatDesc format = cudaCreateChannelDesc<float>();
  cudaMalloc3DArray(&resource.res.array.array, &format, make_cudaExtent(width, height, depth), flags);
  fill(resource.res.array.array, width, height ? height : 1, depth ? depth : 1);
  return resource;
}

// Level n starts at 1000 n.
cudaResourceDesc mipmaps_of(bool is_volume) {
  cudaResourceDesc resource = {cudaResourceTypeMipmappedArray};
  cudaChannelFormatDesc format = cudaCreateChannelDesc<float>();
  cudaMallocMipmappedArray(&resource.res.mipmap.mipmap, &format, make_cudaExtent(SIDE, SIDE, SIDE * is_volume), LEVELS);
  for (int level = 0, side = SIDE; level < LEVELS; level++, side /= 2) {
    cudaArray_t array;
    cudaGetMipmappedArrayLevel(&array, resource.res.mipmap.mipmap, level);
    fill(array, side, side, is_volume ? side : 1, 1000 * level);
  }
  return resource;
}

cudaTextureObject_t texture_of(cudaResourceDesc resource, cudaTextureFilterMode filter, cudaTextureAddressMode mode,
                               bool normalized) {
  cudaTextureDesc how = {{mode, mode, mode}, filter};
  how.normalizedCoords = normalized;
  how.borderColor[0] = -64;
  how.mipmapFilterMode = cudaFilterModeLinear;
  how.maxMipmapLevelClamp = LEVELS - 1;
  cudaTextureObject_t texture = 0;
  cudaCreateTextureObject(&texture, &resource, &how, nullptr);
  return texture;
}

__global__ void filters(cudaTextureObject_t volume, cudaTextureObject_t wrapped, cudaTextureObject_t bordered) {
  EXPECT(tex3D<float>(volume, 1.75f, 2.0f, 3.25f), 1.25f + 15 + 275);
  // 0.3 is 76.8 in units of 1/256.
  EXPECT(tex3D<float>(volume, 0.8f, 0.5f, 0.5f), 77 / 256.0f);
  EXPECT(tex3D<float>(volume, -9, 99, 0.5f), 70);
  EXPECT(tex2D<float>(wrapped, 2.0f, 0.5f / SIDE), 3.5f);
  EXPECT(tex2D<float>(bordered, 8.0f, 0.5f), (7 - 64) / 2.0f);
  EXPECT(tex1D(line_reference, 3.9f), 3);
}

__global__ void cubes(cudaTextureObject_t cube, cudaTextureObject_t layers) {
  EXPECT(texCubemap<float>(cube, 2, 1.2f, -0.6f), 5 + 10);
  EXPECT(texCubemap<float>(cube, -2, 1.2f, -0.6f), 2 + 10 + 100);
  EXPECT(texCubemap<float>(cube, 1.2f, 2, -0.6f), 6 + 20 + 200);
  EXPECT(texCubemap<float>(cube, 1.2f, -2, -0.6f), 6 + 50 + 300);
  EXPECT(texCubemap<float>(cube, 1.2f, -0.6f, 2), 6 + 50 + 400);
  EXPECT(texCubemap<float>(cube, 1.2f, -0.6f, -2), 1 + 50 + 500);
  EXPECT(texCubemapLayered<float>(layers, -2, 1.2f, -0.6f, 1), 2 + 10 + 700);
}

// The textures come from memory, so that each fetch takes its handle from a register.
__global__ void levels(const cudaTextureObject_t *textures) {
  cudaTextureObject_t plane = textures[0], volume = textures[1];
  EXPECT(tex2DLod<float>(plane, 0.6f, 0.3f, 1), 1000 + 2 + 10);
  EXPECT(tex2DLod<float>(plane, 0, 0, 1.25f), 1250);
  EXPECT(tex2DLod<float>(plane, 0, 0, 9), 3000);
  float step = (float)(1 << threadIdx.x % 3) / SIDE;
  EXPECT(tex2DGrad<float>(plane, 0, 0, {0, 0}, {0, step}), threadIdx.x % 3 * 1000);
  EXPECT(tex3DGrad<float>(volume, 0, 0, 0, {0, 0, step}, {0, 0, 0}), threadIdx.x % 3 * 1000);

  int height;
  asm("txq.level.height.b32 %0, [%1], 1;" : "=r"(height) : "l"(plane));
  EXPECT(height, SIDE / 2);
  float4 moved;
  asm("tex.2d.v4.f32.f32 {%0, %1, %2, %3}, [%4, {%5, %5}], {-1, 2};"
      : "=f"(moved.x), "=f"(moved.y), "=f"(moved.z), "=f"(moved.w)
      : "l"(plane), "f"(0.5f));
  EXPECT(moved.x, 3 + 60);
}

__global__ void write_rows(int x) { surf1DLayeredwrite(-1.0f, rows_reference, 4 * x, 2); }

// The rows are wider than 256 bytes.
__global__ void read_rows() {
  EXPECT(surf1DLayeredread<float>(rows_reference, 4 * 70, 1), 170);
  EXPECT(surf1DLayeredread<float>(rows_reference, 4 * 99, 2), -1);
  EXPECT(surf1DLayeredread<float>(rows_reference, 4 * 500, 1, cudaBoundaryModeClamp), 199);
  EXPECT(surf1DLayeredread<float>(rows_reference, 4, 3, cudaBoundaryModeZero), 0);
}

int main(int argc, char **argv) {
  const char *fault = argc > 1 ? argv[1] : "";
  const auto point = cudaFilterModePoint, linear = cudaFilterModeLinear;
  const auto clamp = cudaAddressModeClamp;
  if (strcmp(fault, "unbound"))
    cudaBindTextureToArray(line_reference, array_of(SIDE, 0, 0).res.array.array);
  cudaResourceDesc plane = array_of(SIDE, SIDE, 0);
  filters<<<1, 1>>>(texture_of(array_of(SIDE, SIDE, SIDE), linear, clamp, false),
                    texture_of(plane, linear, cudaAddressModeWrap, true),
                    texture_of(plane, linear, cudaAddressModeBorder, false));
  cubes<<<1, 1>>>(texture_of(array_of(SIDE, SIDE, 6, cudaArrayCubemap), point, clamp, true),
                  texture_of(array_of(SIDE, SIDE, 12, cudaArrayCubemap | cudaArrayLayered), point, clamp, true));

  cudaTextureObject_t mipmapped[] = {texture_of(mipmaps_of(false), point, clamp, true),
                                     texture_of(mipmaps_of(true), point, clamp, true)},
                      *on_device;
  cudaMalloc(&on_device, sizeof mipmapped);
  cudaMemcpy(on_device, mipmapped, sizeof mipmapped, cudaMemcpyHostToDevice);
  levels<<<1, 6>>>(on_device);

  cudaBindSurfaceToArray(rows_reference,
                         array_of(100, 0, 3, cudaArrayLayered | cudaArraySurfaceLoadStore).res.array.array);
  write_rows<<<1, 1>>>(strcmp(fault, "outside") ? 99 : 100);
  read_rows<<<1, 1>>>();

  int count = -1;
  cudaMemcpyFromSymbol(&count, failures, sizeof count);
  printf("%s, %d failures\n", cudaGetErrorName(cudaGetLastError()), count);
}
