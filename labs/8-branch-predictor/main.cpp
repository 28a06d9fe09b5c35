// Lab 8: the branches to predict.
#include "../lab.h"

enum { ROUNDS = 50000 };

// Work that the compiler can neither leave out nor do without a branch.
#define WORK() asm volatile("nop")

// 1. A branch that goes one way nine times in ten, at random.
TIMED static void biased(const int *random) {
  for (int i = 0; i < ROUNDS; i++)
    if (random[i] % 10 != 0)
      WORK();
}

// 2. An inner loop that always has the same few turns.
TIMED static void short_loop(int turns) {
  for (int i = 0; i < ROUNDS; i++)
    for (int turn = 0; turn < turns; turn++)
      WORK();
}

// 3. Two tosses of a coin, and a branch that asks whether they fell alike. With `volatile` each branch reads the coins
// anew, so the compiler cannot merge the third into the others.
TIMED static void correlated(const volatile int *random) {
  for (int i = 0; i < ROUNDS; i++) {
    if (random[i] & 1)
      WORK();
    if (random[i] & 2)
      WORK();
    if ((random[i] + 1) & 2)
      WORK();
  }
}

// 4. A branch that repeats a pattern of five, with three tosses of a coin between its turns.
TIMED static void pattern_in_noise(const volatile int *random) {
  for (int i = 0; i < ROUNDS; i++) {
    if (i % 5 < 2)
      WORK();
    if (random[i] & 1)
      WORK();
    if (random[i] & 2)
      WORK();
    if (random[i] & 4)
      WORK();
  }
}

int main() {
  std::vector<int> random = numbers(ROUNDS, 1000);
  biased(random.data());
  volatile int turns = 4; // hidden from the compiler, which would unroll the loop
  short_loop(turns);
  correlated(random.data());
  pattern_in_noise(random.data());
  return verdict(true);
}
