// What the programs here share. Each prints NAME.expected.
#pragma once
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

// Prints a call and the number of its error.
#define SHOW(...) printf("%s -> %d\n", #__VA_ARGS__, (int)(__VA_ARGS__))
// Stops unless a call succeeds.
#define OK(...)                                                                                                        \
  do {                                                                                                                 \
    if (int error = (__VA_ARGS__)) {                                                                                   \
      printf("line %d failed with %d\n", __LINE__, error);                                                             \
      exit(1);                                                                                                         \
    }                                                                                                                  \
  } while (0)

template <class T> void print(const char *label, const T *device, int count) {
  T host[64];
  OK(cudaMemcpy(host, device, count * sizeof(T), cudaMemcpyDefault));
  printf("%s", label);
  for (int i = 0; i < count; i++)
    printf(" %g", (double)host[i]);
  printf("\n");
}

template <class T> T *zeros(int count) {
  T *device;
  OK(cudaMalloc(&device, count * sizeof(T)));
  OK(cudaMemset(device, 0, count * sizeof(T)));
  return device;
}
