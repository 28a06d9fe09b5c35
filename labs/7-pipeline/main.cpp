// Lab 7: what runs and times your function. Argument: the number of chains in the probe.
#include "../lab.h"

enum { COUNT = 2051, REPEATS = 40, MOST_CHAINS = 8, PRODUCTS = 100800 };

// The hash of `count` values. It wraps round at 2^32, as all unsigned arithmetic does.
TIMED unsigned yours(const int *values, int count, unsigned base);

// Horner's rule: each step needs the result of the last.
TIMED static unsigned horner(const int *values, int count, unsigned base) {
  unsigned hash = 0;
  for (int i = 0; i < count; i++)
    hash = hash * base + values[i];
  return hash;
}

// Multiplies PRODUCTS times. A product needs the last one of its own chain, and nothing from the other chains.
template <int CHAINS> TIMED static void probe(unsigned factor) {
  unsigned products[CHAINS] = {};
  for (int done = 0; done < PRODUCTS; done += 4 * CHAINS) {
#pragma GCC unroll 32
    for (int i = 0; i < 4 * CHAINS; i++)
      asm volatile("imul %1, %0" : "+r"(products[i % CHAINS]) : "r"(factor));
  }
}

int main(int argc, char **argv) {
  int chains = argument(argc, argv, 1, 1, 1, MOST_CHAINS);
  void (*probes[])(unsigned) = {probe<1>, probe<2>, probe<3>, probe<4>, probe<5>, probe<6>, probe<7>, probe<8>};
  report("probe", cycles_of([&] { probes[chains - 1](3); }) / PRODUCTS, "cycles a product");

  std::vector<int> values = numbers(COUNT, 1 << 30), bases = numbers(REPEATS, 1 << 30);
  std::vector<unsigned> expected(REPEATS), found(REPEATS);
  auto measure = [&](auto hash, std::vector<unsigned> &hashes) {
    return cycles_of([&] {
      for (int i = 0; i < REPEATS; i++)
        hashes[i] = hash(values.data(), COUNT, bases[i] | 1);
    });
  };
  report("horner", measure(horner, expected) / (REPEATS * COUNT), "cycles a value");
  report("yours", measure(yours, found) / (REPEATS * COUNT), "cycles a value");

  bool right = found == expected;
  for (int count = 0; count < 20; count++)
    right &= yours(values.data(), count, 31) == horner(values.data(), count, 31);
  return verdict(right);
}
