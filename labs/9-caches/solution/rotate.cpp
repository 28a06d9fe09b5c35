// Lab 9: caches. The rest of the program is in main.cpp.
#include "../main.cpp"

// A row of a tile is one line, and the 16 lines of `out` that a tile writes stay in the L1 until they are full.
enum { TILE = 16 };

void yours(const int *in, int *out) {
  for (int top = 0; top < SIDE; top += TILE)
    for (int left = 0; left < SIDE; left += TILE)
      for (int row = top; row < top + TILE; row++)
        for (int column = left; column < left + TILE; column++)
          out[column * SIDE + (SIDE - 1 - row)] = in[row * SIDE + column];
}
