/* Host-only work for the x86 emulator: sort, hash, text formatting, floating point.
   Argument: rounds. Prints one checksum line, which must equal the native run's. */
#include <math.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

static int ascending(const void *a, const void *b) {
  unsigned x = *(const unsigned *)a, y = *(const unsigned *)b;
  return (x > y) - (x < y);
}

int main(int argc, char **argv) {
  enum { N = 50000, SIDE = 64 };
  static unsigned keys[N];
  static double a[SIDE][SIDE], c[SIDE][SIDE];
  int rounds = argc > 1 ? atoi(argv[1]) : 20;
  unsigned state = 1, sum = 2166136261u;
  for (int r = 0; r < rounds; r++) {
    for (int i = 0; i < N; i++)
      keys[i] = state = state * 1664525u + 1013904223u;
    qsort(keys, N, sizeof *keys, ascending);
    for (int i = 0; i < N; i += 8) {
      char text[32];
      snprintf(text, sizeof text, "%u:%x", keys[i], i);
      for (size_t k = 0, n = strlen(text); k < n; k++)
        sum = (sum ^ text[k]) * 16777619u;
    }
    for (int i = 0; i < SIDE * SIDE; i++)
      a[i / SIDE][i % SIDE] = keys[i] % 64;
    for (int i = 0; i < SIDE; i++)
      for (int j = 0; j < SIDE; j++) {
        double dot = 0;
        for (int k = 0; k < SIDE; k++)
          dot += a[i][k] * a[k][j];
        c[i][j] = dot;
      }
    for (int i = 0; i < SIDE; i++)
      sum += (unsigned)sqrt(c[i][i]);
  }
  printf("cpumix %08x\n", sum);
  return 0;
}
