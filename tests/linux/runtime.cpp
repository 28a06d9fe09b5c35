// C++ exceptions, threads and OpenMP.
#include <future>
#include <iostream>
#include <numeric>
#include <stdexcept>
#include <vector>

int main() {
  auto failing = std::async(std::launch::async, []() -> int { throw std::runtime_error("from a thread"); });
  try {
    failing.get();
  } catch (const std::exception &error) {
    std::cout << "caught " << error.what() << '\n';
  }
  std::vector<long> squares(1000);
  long sum = 0;
#pragma omp parallel for reduction(+ : sum) schedule(dynamic, 7)
  for (long i = 0; i < 1000; i++)
    sum += squares[i] = i * i;
  std::cout << sum << ' ' << std::accumulate(squares.begin(), squares.end(), 0L) << ' ' << 1.0 / 3 << std::endl;
}
