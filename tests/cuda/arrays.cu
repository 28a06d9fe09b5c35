// Arrays, copies that run across their rows, mipmaps and views, and what creating a texture refuses.
#include "check.h"

__global__ void at_level(cudaTextureObject_t texture, float *out) {
  out[threadIdx.x] = tex2DLod<float>(texture, 0.5f, 0.5f, threadIdx.x * 0.5f);
}
__global__ void in_layer(cudaTextureObject_t texture, float *out) {
  out[threadIdx.x] = tex1DLayered<float>(texture, 1, threadIdx.x);
}

int main() {
  float values[64], *out = zeros<float>(64);
  for (int i = 0; i < 64; i++)
    values[i] = i;
  cudaChannelFormatDesc one = cudaCreateChannelDesc<float>(), three = {8, 8, 8, 0, cudaChannelFormatKindUnsigned};
  cudaArray_t array, other;
  SHOW(cudaMallocArray(&array, &three, 4, 4));
  SHOW(cudaMallocArray(&array, &one, 1 << 20, 4));
  SHOW(cudaMalloc3DArray(&array, &one, {4, 4, 5}, cudaArrayCubemap));
  OK(cudaMallocArray(&array, &one, 3, 4));
  OK(cudaMallocArray(&other, &one, 6, 2));
  OK(cudaMemcpyToArray(array, 0, 0, values, 48, cudaMemcpyHostToDevice));
  OK(cudaMemcpyToArray(array, 8, 0, values + 50, 20, cudaMemcpyHostToDevice));
  OK(cudaMemcpyArrayToArray(other, 0, 0, array, 0, 0, 48));
  OK(cudaMemcpy2DFromArray(out, 24, other, 0, 0, 24, 2, cudaMemcpyDeviceToDevice));
  print("runs", out, 12);
  SHOW(cudaMemcpyToArray(array, 4, 0, values, 48, cudaMemcpyHostToDevice));
  SHOW(cudaMemcpy2DToArray(array, 4, 0, values, 12, 12, 1, cudaMemcpyHostToDevice));
  SHOW(cudaMemcpy2DToArray(array, 0, 0, values, 12, 12, 1, cudaMemcpyDeviceToHost));

  cudaTextureObject_t texture;
  cudaSurfaceObject_t surface;
  cudaResourceDesc what = {cudaResourceTypeArray};
  cudaTextureDesc how = {};
  what.res.array.array = array;
  SHOW(cudaCreateSurfaceObject(&surface, &what));
  how.readMode = cudaReadModeNormalizedFloat;
  SHOW(cudaCreateTextureObject(&texture, &what, &how, NULL));
  what.resType = cudaResourceTypePitch2D;
  what.res.pitch2D = {out, cudaCreateChannelDesc<int>(), 4, 2, 32};
  SHOW(cudaCreateTextureObject(&texture, &what, &how, NULL));
  how = {};
  how.filterMode = cudaFilterModeLinear;
  SHOW(cudaCreateTextureObject(&texture, &what, &how, NULL));
  how = {};
  what.res.pitch2D.pitchInBytes = 20;
  SHOW(cudaCreateTextureObject(&texture, &what, &how, NULL));
  what.resType = cudaResourceTypeLinear;
  what.res.linear = {out + 1, one, 16};
  SHOW(cudaCreateTextureObject(&texture, &what, &how, NULL));
  SHOW(cudaDestroyTextureObject(0));
  cudaGetLastError();

  what.resType = cudaResourceTypeMipmappedArray;
  OK(cudaMallocMipmappedArray(&what.res.mipmap.mipmap, &one, {4, 4, 0}, 9));
  SHOW(cudaGetMipmappedArrayLevel(&array, what.res.mipmap.mipmap, 3));
  for (int level = 0, side = 4; level < 3; level++, side /= 2) {
    OK(cudaGetMipmappedArrayLevel(&array, what.res.mipmap.mipmap, level));
    OK(cudaMemcpy2DToArray(array, 0, 0, values + 20 * level, 4 * side, 4 * side, side, cudaMemcpyHostToDevice));
  }
  how.normalizedCoords = 1;
  how.mipmapFilterMode = cudaFilterModeLinear;
  how.maxMipmapLevelClamp = 2;
  OK(cudaCreateTextureObject(&texture, &what, &how, NULL));
  at_level<<<1, 6>>>(texture, out);
  print("levels", out, 6);
  cudaTextureDesc back;
  SHOW(cudaGetTextureObjectTextureDesc(&back, texture) ?: back.maxMipmapLevelClamp == 2 && back.normalizedCoords);

  what.resType = cudaResourceTypeArray;
  OK(cudaMalloc3DArray(&what.res.array.array, &one, {4, 0, 4}, cudaArrayLayered));
  cudaMemcpy3DParms copy = {};
  copy.srcPtr = {values, 16, 4, 1}, copy.dstArray = what.res.array.array;
  copy.extent = {4, 1, 4}, copy.kind = cudaMemcpyHostToDevice;
  OK(cudaMemcpy3D(&copy));
  cudaResourceViewDesc view = {cudaResViewFormatFloat1, 4, 0, 4, 0, 0, 1, 2};
  how = {};
  OK(cudaCreateTextureObject(&texture, &what, &how, &view));
  in_layer<<<1, 3>>>(texture, out);
  print("view", out, 3);
}
