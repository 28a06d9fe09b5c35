/* A thread for each argument adds atomically to a counter of its own, in the line that the argument names.
 * Prints the cycles of one addition. */
#include <pthread.h>
#include <stdio.h>
#include <stdlib.h>

enum { MOST_THREADS = 4, ADDITIONS = 10000 };

static _Alignas(64) int lines[MOST_THREADS][16];

static void *add(void *counter) {
  for (int i = 0; i < ADDITIONS; i++)
    __atomic_fetch_add((int *)counter, 1, __ATOMIC_RELAXED);
  return NULL;
}

int main(int argc, char **argv) {
  pthread_t threads[MOST_THREADS];
  unsigned long long start = __builtin_ia32_rdtsc();
  for (int i = 0; i < argc - 1; i++)
    pthread_create(&threads[i], NULL, add, &lines[atoi(argv[i + 1])][i]);
  for (int i = 0; i < argc - 1; i++)
    pthread_join(threads[i], NULL);
  printf("%.1f\n", (double)(__builtin_ia32_rdtsc() - start) / ADDITIONS);
}
