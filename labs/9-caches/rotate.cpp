// Lab 9: caches. The rest of the program is in main.cpp.
#include "main.cpp"

// TODO: move the same pixels, in an order that uses all of a line while it is in the cache.
void yours(const int *in, int *out) {
  for (int row = 0; row < SIDE; row++)
    for (int column = 0; column < SIDE; column++)
      out[column * SIDE + (SIDE - 1 - row)] = in[row * SIDE + column];
}
