// Lab 7: the pipeline. The rest of the program is in main.cpp.
#include "main.cpp"

// TODO: give the same hash in fewer cycles.
unsigned yours(const int *values, int count, unsigned base) {
  unsigned hash = 0;
  for (int i = 0; i < count; i++)
    hash = hash * base + values[i];
  return hash;
}
