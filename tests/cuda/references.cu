// Texture and surface references: a launch uses the bindings that held when it was made.
#include "check.h"

namespace scoped {
texture<float, 1> line;
}
using scoped::line;
texture<unsigned char, 2, cudaReadModeNormalizedFloat> bytes;
texture<int, 1> unused;
surface<void, 2> canvas;

__global__ void fetch(float *out, int skip) { out[threadIdx.x] = tex1Dfetch(line, threadIdx.x + skip); }
__global__ void sample(float *out, float x) { *out = rintf(tex2D(bytes, x, 0.25f) * 255); }
__global__ void paint() { surf2Dwrite((unsigned char)(10 + 20 * threadIdx.x), canvas, threadIdx.x, 0); }

int main() {
  float values[16], *out = zeros<float>(8), *data = zeros<float>(16);
  for (int i = 0; i < 16; i++)
    values[i] = 100 + i;
  OK(cudaMemcpy(data, values, sizeof values, cudaMemcpyHostToDevice));
  size_t offset;
  OK(cudaBindTexture(NULL, line, data));
  fetch<<<1, 2>>>(out, 0);
  OK(cudaBindTexture(&offset, line, data + 5, 8));
  fetch<<<1, 3>>>(out + 2, offset / sizeof(float));
  OK(cudaUnbindTexture(line));
  print("rebound", out, 5);
  SHOW(cudaBindTexture(NULL, line, data + 5, 8));
  SHOW(cudaGetTextureAlignmentOffset(&offset, &line));
  SHOW(cudaBindTexture(NULL, unused, data));

  cudaArray_t array;
  OK(cudaMallocArray(&array, &bytes.channelDesc, 4, 1, cudaArraySurfaceLoadStore));
  OK(cudaBindSurfaceToArray(canvas, array));
  OK(cudaBindTextureToArray(bytes, array));
  paint<<<1, 4>>>();
  sample<<<1, 1>>>(out, 2.0f);
  bytes.filterMode = cudaFilterModeLinear;
  sample<<<1, 1>>>(out + 1, 2.0f);
  bytes.normalized = true;
  bytes.addressMode[0] = cudaAddressModeWrap;
  sample<<<1, 1>>>(out + 2, 1.375f);
  print("sampled", out, 3);
}
