// Lab 7: the pipeline. The rest of the program is in main.cpp.
#include "../main.cpp"

// Each of four chains hashes every fourth value, so none waits for another.
unsigned yours(const int *values, int count, unsigned base) {
  unsigned base4 = base * base * base * base;
  unsigned a = 0, b = 0, c = 0, d = 0;
  int i = 0;
  for (; i + 4 <= count; i += 4) {
    a = a * base4 + values[i];
    b = b * base4 + values[i + 1];
    c = c * base4 + values[i + 2];
    d = d * base4 + values[i + 3];
  }
  unsigned hash = ((a * base + b) * base + c) * base + d;
  for (; i < count; i++)
    hash = hash * base + values[i];
  return hash;
}
