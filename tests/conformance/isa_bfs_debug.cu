// Frontier breadth-first search over a sparse graph, built with device debugging on.
// nvcc: -G
#include "conf.h"
const int NODES = 700;

struct Graph {
  const int *first, *edges;
  __device__ int degree(int v) const { return first[v + 1] - first[v]; }
  __device__ int neighbour(int v, int k) const { return edges[first[v] + k]; }
};

// Each block gathers its discoveries in shared memory and then appends them to the next frontier.
__global__ void expand(Graph g, const int *frontier, int size, int depth, int *level, u32 *parent, int *next,
                       int *next_size) {
  __shared__ int found[64 * 5], count, base;
  if (threadIdx.x == 0)
    count = 0;
  __syncthreads();
  if (GID < size) {
    int v = frontier[GID];
    for (int k = 0; k < g.degree(v); k++) {
      int w = g.neighbour(v, k), old = atomicCAS(&level[w], -1, depth);
      if (old == -1)
        found[atomicAdd(&count, 1)] = w;
      if (old == -1 || old == depth)
        atomicMin(&parent[w], (u32)v);
    }
  }
  __syncthreads();
  if (threadIdx.x == 0)
    base = atomicAdd(next_size, count);
  __syncthreads();
  for (int i = threadIdx.x; i < count; i += blockDim.x)
    next[base + i] = found[i];
}

int main() {
  vector<int> first(1, 0), start(NODES, -1);
  for (int v = 0; v < NODES; v++)
    first.push_back(first[v] + 1 + mix(v + 9) % 5);
  start[0] = 0;
  Buf<int> offsets(first), edges(noise<int>(first[NODES], 11, NODES)), level(start), a(NODES), b(NODES), next_size(1);
  Buf<u32> parent(NODES, ~0u);
  for (int depth = 1, size = 1; size; depth++) {
    next_size.put({0});
    expand<<<(size + 63) / 64, 64>>>(Graph{offsets, edges}, depth % 2 ? a.p : b.p, size, depth, level, parent,
                                     depth % 2 ? b.p : a.p, next_size);
    size = next_size.get()[0];
    printf("frontier_%d %d\n", depth, size);
  }
  show("levels", level);
  show("parents", parent);
}
