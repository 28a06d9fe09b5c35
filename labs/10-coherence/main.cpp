// Lab 10: what runs and times your function. With an argument, it runs only the probe, with its counters so many bytes
// apart.
#include <thread>

#include "../lab.h"

enum { THREADS = 4, BINS = 16, SHARE = 50000, INCREMENTS = 20000, FURTHEST = 256 };

// Adds `count` values, each from 0 to BINS - 1, to the histogram that all threads share. The threads call it at once,
// each with its own number and its own values.
TIMED void yours(int thread, const int *values, int count, int *histogram);

// An addition that no other thread can come between.
static void add_atomically(int *counter, int amount) { __atomic_fetch_add(counter, amount, __ATOMIC_RELAXED); }

// All threads count in the same bins.
TIMED static void shared_bins(int, const int *values, int count, int *histogram) {
  for (int i = 0; i < count; i++)
    add_atomically(&histogram[values[i]], 1);
}

// Each thread has bins of its own, and adds them to the histogram at the end.
TIMED static void own_bins(int thread, const int *values, int count, int *histogram) {
  static int bins[BINS][THREADS];
  for (int i = 0; i < count; i++)
    bins[values[i]][thread]++;
  for (int bin = 0; bin < BINS; bin++)
    add_atomically(&histogram[bin], bins[bin][thread]);
}

// The cycles until `work` has ended on every thread.
template <class Work> static double on_all_threads(Work work) {
  return cycles_of([&] {
    std::vector<std::thread> threads;
    for (int thread = 0; thread < THREADS; thread++)
      threads.emplace_back(work, thread);
    for (std::thread &thread : threads)
      thread.join();
  });
}

// Each thread increments a counter that no other touches.
static double probe(int bytes_apart) {
  alignas(FURTHEST) static int counters[THREADS * FURTHEST / sizeof(int)];
  double cycles = on_all_threads([&](int thread) {
    int *counter = &counters[thread * bytes_apart / sizeof(int)];
    for (int i = 0; i < INCREMENTS; i++)
      add_atomically(counter, 1);
  });
  return cycles / INCREMENTS;
}

int main(int argc, char **argv) {
  if (argc > 1) {
    report("probe", probe(power_of_two(argument(argc, argv, 1, 0, sizeof(int), FURTHEST))), "cycles an increment");
    return 0;
  }
  std::vector<int> values = numbers(THREADS * SHARE, BINS), expected(BINS);
  for (int value : values)
    expected[value]++;
  bool right = true;
  auto measure = [&](auto count) {
    std::vector<int> histogram(BINS);
    double cycles =
        on_all_threads([&](int thread) { count(thread, &values[thread * SHARE], SHARE, histogram.data()); });
    right &= histogram == expected;
    return cycles / SHARE;
  };
  report("shared_bins", measure(shared_bins), "cycles a value");
  report("own_bins", measure(own_bins), "cycles a value");
  report("yours", measure(yours), "cycles a value");
  return verdict(right);
}
