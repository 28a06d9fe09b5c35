// Lab 10: coherence. The rest of the program is in main.cpp.
#include "main.cpp"

// TODO: lay the bins out so that no line holds bins of two threads.
void yours(int thread, const int *values, int count, int *histogram) {
  static int bins[BINS][THREADS];
  for (int i = 0; i < count; i++)
    bins[values[i]][thread]++;
  for (int bin = 0; bin < BINS; bin++)
    add_atomically(&histogram[bin], bins[bin][thread]);
}
