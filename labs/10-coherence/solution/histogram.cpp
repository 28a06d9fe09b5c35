// Lab 10: coherence. The rest of the program is in main.cpp.
#include "../main.cpp"

// A thread's 16 bins fill one line. A local array would do as well, since each thread has a stack of its own.
void yours(int thread, const int *values, int count, int *histogram) {
  alignas(64) static int bins[THREADS][BINS];
  for (int i = 0; i < count; i++)
    bins[thread][values[i]]++;
  for (int bin = 0; bin < BINS; bin++)
    add_atomically(&histogram[bin], bins[thread][bin]);
}
