// Lab 11: what runs your function, and measures its time and energy. Arguments: the number of cells, and of steps.
#include <chrono>
#include <nvml.h>

#include "../lab.h"

enum { BLOCK = 256, ROUNDS = 12 };

// The simulator has no model of the host's power. README.md explains this assumption.
static const double HOST_WATTS = 42;

// Advances a row of `count` cells by `steps` steps.
TIMED void yours(int *cells, int count, int steps);

// A cell's next value, from its own and that of the cell after it. The last cell is followed by the first.
static __host__ __device__ int next_value(unsigned own, unsigned neighbour) {
  for (int round = 0; round < ROUNDS; round++)
    own = own * own + neighbour;
  return own ^ own >> 16;
}

// One step on the card, with a thread for each cell.
static __global__ void step(const int *in, int *out, int count) {
  int i = blockIdx.x * BLOCK + threadIdx.x;
  if (i < count)
    out[i] = next_value(in[i], in[i + 1 < count ? i + 1 : 0]);
}

// All steps on one core, whose vector instructions take eight cells at a time.
__attribute__((optimize("O3"), target("avx2"))) static void on_cpu(int *cells, int count, int steps) {
  while (steps--) {
    int first = cells[0];
    for (int i = 0; i < count - 1; i++)
      cells[i] = next_value(cells[i], cells[i + 1]);
    cells[count - 1] = next_value(cells[count - 1], first);
  }
}

// What the card has used since the program began, also while it was idle.
static double card_microjoules() {
  nvmlDevice_t card;
  unsigned long long millijoules;
  if (nvmlDeviceGetHandleByIndex(0, &card) || nvmlDeviceGetTotalEnergyConsumption(card, &millijoules)) {
    puts(LINE_START "FAIL: the card's energy is known only in timing mode");
    exit(1);
  }
  return millijoules * 1e3;
}

struct Cost {
  int jobs;
  double microseconds, microjoules; // of one job
};

// The card counts whole millijoules, so a short job is repeated for a millisecond.
static Cost measure(void advance(int *, int, int), std::vector<int> &cells, int steps) {
  double card_before = card_microjoules(), microseconds = 0;
  auto start = std::chrono::steady_clock::now();
  int jobs = 0;
  for (; microseconds < 1000; jobs++) {
    advance(cells.data(), cells.size(), steps);
    microseconds = std::chrono::duration<double, std::micro>(std::chrono::steady_clock::now() - start).count();
  }
  double microjoules = card_microjoules() - card_before + HOST_WATTS * microseconds;
  return {jobs, microseconds / jobs, microjoules / jobs};
}

int main(int argc, char **argv) {
  int count = argument(argc, argv, 1, 65536, 1, 1 << 24), steps = argument(argc, argv, 2, 32, 1, 1 << 16);
  CHECK(cudaFree(nullptr)); // starts the driver, which no job is charged for
  nvmlInit();
  std::vector<int> cells = numbers(count, 1 << 30), expected = cells, scratch = cells;
  Cost cpu = measure(on_cpu, scratch, steps), own = measure(yours, cells, steps);
  CHECK(cudaGetLastError());
  report("on_cpu_time", cpu.microseconds, "us");
  report("yours_time", own.microseconds, "us");
  report("speedup", cpu.microseconds / own.microseconds);
  report("on_cpu_energy", cpu.microjoules, "uJ");
  report("yours_energy", own.microjoules, "uJ");
  report("energy_gain", cpu.microjoules / own.microjoules);
  report("gain_over_no_card", HOST_WATTS * cpu.microseconds / own.microjoules);
  if (cells == expected) // a function that does nothing has run too many jobs to repeat
    return verdict(false);
  on_cpu(expected.data(), count, own.jobs * steps);
  return verdict(cells == expected);
}
