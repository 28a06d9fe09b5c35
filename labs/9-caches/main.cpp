// Lab 9: what runs and times your function. With an argument, it runs only the probe, on so many KiB.
#include <algorithm>

#include "../lab.h"

enum { SIDE = 768, LINE = 64, PROBE_LOADS = 1 << 15 };

// Turns an image of SIDE by SIDE pixels a quarter turn to the right.
TIMED void yours(const int *in, int *out);

// Reads along the rows of `in`, and so writes down the columns of `out`.
TIMED static void by_rows(const int *in, int *out) {
  for (int row = 0; row < SIDE; row++)
    for (int column = 0; column < SIDE; column++)
      out[column * SIDE + (SIDE - 1 - row)] = in[row * SIDE + column];
}

struct alignas(LINE) Line {
  const Line *next;
};

// Each load needs the last one's result, so it takes its whole latency.
TIMED static const Line *follow(const Line *line, int loads) {
  while (loads--)
    line = line->next;
  return line;
}

// The cycles of a load in a ring of lines, after one lap has warmed the caches.
static double probe(int lines, bool shuffled) {
  std::vector<Line> ring(lines);
  for (int i = 0; i < lines; i++)
    ring[i].next = &ring[shuffled ? i : (i + 1) % lines];
  if (shuffled) { // by Sattolo's method, which leaves one ring
    std::vector<int> random = numbers(lines, 1 << 30);
    for (int i = lines - 1; i > 0; i--)
      std::swap(ring[i].next, ring[random[i] % i].next);
  }
  const Line *volatile at = follow(&ring[0], lines); // or the compiler would drop loads whose result nobody reads
  return cycles_of([&] { at = follow(at, PROBE_LOADS); }) / PROBE_LOADS;
}

// The cycles for a pixel. The images start on the border of a line.
static double measure(void rotate(const int *, int *), const int *in, int *out) {
  std::fill_n(out, SIDE * SIDE, 0);
  return cycles_of([&] { rotate(in, out); }) / (SIDE * SIDE);
}

int main(int argc, char **argv) {
  if (argc > 1) {
    int lines = argument(argc, argv, 1, 0, 1, 1 << 20) * (1024 / LINE);
    report("in_order", probe(lines, false), "cycles a load");
    report("shuffled", probe(lines, true), "cycles a load");
    return 0;
  }
  std::vector<int> pixels = numbers(SIDE * SIDE, 1 << 24);
  auto image = [] { return (int *)aligned_alloc(LINE, SIDE * SIDE * sizeof(int)); };
  int *in = image(), *out = image();
  std::copy(pixels.begin(), pixels.end(), in);
  report("by_rows", measure(by_rows, in, out), "cycles a pixel");
  std::copy_n(out, SIDE * SIDE, pixels.begin());
  report("yours", measure(yours, in, out), "cycles a pixel");
  return verdict(std::equal(pixels.begin(), pixels.end(), out));
}
