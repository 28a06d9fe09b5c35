// Uses libm2s-cuda.so.1 as Multi2Sim's programs do, with CUDA 6.5's layouts and error numbers and no header.
// The argument is a 32-bit cubin of examples/vector_add.cu.
#include <dlfcn.h>
#include <stdio.h>
#include <string.h>

typedef struct {
  unsigned x, y, z;
} dim3;

static void *library;
#define CALL(name, ...) ((int (*)())dlsym(library, #name))(__VA_ARGS__)

static struct {
  unsigned header[4], entry[20];
  char cubin[1 << 16];
} binary;

int main(int argc, char **argv) {
  library = dlopen("libm2s-cuda.so.1", RTLD_NOW);
  unsigned bytes = (fread(binary.cubin, 1, sizeof binary.cubin, fopen(argv[argc - 1], "rb")) + 7) & ~7;
  memcpy(binary.header, (unsigned[]){0xba55ed50, 0x100001, sizeof binary.entry + bytes, 0}, sizeof binary.header);
  memcpy(binary.entry, (unsigned[20]){0x1010002, sizeof binary.entry, bytes, [7] = 35, [10] = 0x14},
         sizeof binary.entry);
  void *wrapper[] = {(void *)0x466243b1, (void *)1, &binary, NULL};
  CALL(__cudaRegisterFunction, CALL(__cudaRegisterFatBinary, wrapper), main, "vector_add", "vector_add", -1, 0, 0, 0, 0,
       0);

  int properties[150] = {[149] = 77}, attributes[9] = {[8] = 77}, count = 2;
  CALL(cudaGetDeviceProperties, properties, 0);
  CALL(cudaFuncGetAttributes, attributes, main);
  printf("%s %d.%d, %d SMX, L2 %d, unified %d, binary %d, untouched %d %d\n", (char *)properties, properties[312 / 4],
         properties[316 / 4], properties[332 / 4], properties[556 / 4], properties[544 / 4], attributes[6],
         properties[149], attributes[8]);

  float numbers[] = {1, 2}, *device;
  CALL(cudaMalloc, &device, sizeof numbers);
  CALL(cudaMemcpy, device, numbers, sizeof numbers, 1);
  CALL(cudaConfigureCall, (dim3){1, 1, 1}, (dim3){2, 1, 1}, 0, NULL);
  for (int offset = 0; offset < 12; offset += 4)
    CALL(cudaSetupArgument, &device, 4, offset);
  CALL(cudaSetupArgument, &count, 4, 12);
  CALL(cudaLaunch, main);
  int busy = CALL(cudaStreamQuery, NULL);
  CALL(cudaMemcpy, numbers, device, sizeof numbers, 2);
  int invalid = CALL(cudaFree, numbers);
  printf("%g %g, not ready %d, %d %s, no configuration %d\n", numbers[0], numbers[1], busy, invalid,
         (char *)CALL(cudaGetErrorString, invalid), CALL(cudaLaunch, main));
  return 0;
}
