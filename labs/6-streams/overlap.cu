// Lab 6: streams. The rest of the program is in main.cu.
#include "main.cu"

// TODO: cut the values into `chunks` parts and give each a stream, so that copies and kernels overlap.
void yours(unsigned *host, unsigned *device, int chunks, cudaStream_t *streams) {
  in_turn(host, device, chunks, streams);
}
