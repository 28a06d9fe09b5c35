// Rates and latencies of code whose registers and control words no compiler would choose. The program is given its
// own cubin, overwrites the kernel `canvas` in it with instructions that it encodes itself, and launches that.
#include <cuda.h>
#include <elf.h>
#include <stdint.h>

#include "measure.h"

// Only reserves registers and room for code.
extern "C" __global__ void canvas(int iterations, float *data) {
  float x[24];
  for (int i = 0; i < 24; i++)
    x[i] = data[i];
#pragma unroll
  for (int i = 0; i < 1008; i++)
    x[i % 24] = x[i % 24] * x[(i + 1) % 24] + x[(i + 2) % 24];
  for (int i = 0; i < 24; i++)
    data[i] = x[i];
}

// Encodings of sm_35 instructions with register operands and no guard.
constexpr uint64_t FFMA = 0xcc000000001c0002, FMUL = 0xe3400000001c0002, FADD = 0xe2c00000001c0002;
constexpr uint64_t NOP = 0x85800000001c3c02, EXIT = 0x18000000001c003c;
constexpr uint64_t COUNTER = 23;
constexpr uint64_t LOAD_COUNTER = 0x64c03c00281c0002 | COUNTER << 2;              // MOV R23, c[0x0][0x140]
constexpr uint64_t DECREMENT = 0x407fffffff9c0001 | COUNTER << 2 | COUNTER << 10; // IADD32I R23, R23, -0x1
constexpr uint64_t TEST_COUNTER = 0xb3681c00009c001d | COUNTER << 10;             // ISETP.GE P0, R23, 0x1
uint64_t branch_if_p0(int bytes) { return 0x120000000000003c | uint64_t(bytes & 0xffffff) << 23; }
uint64_t encode(uint64_t opcode, uint64_t to, uint64_t a, uint64_t b, uint64_t c) {
  return opcode | to << 2 | a << 10 | b << 23 | (opcode == FFMA ? c << 42 : 0);
}

// Seven instructions, with the control byte of each.
struct Group {
  uint64_t instructions[7];
  uint8_t controls[7];
};

uint64_t *write_group(uint64_t *code, const Group &group) {
  code[0] = uint64_t(2) << 58;
  for (int slot = 0; slot < 7; slot++) {
    code[0] |= uint64_t(group.controls[slot]) << (2 + 8 * slot);
    code[1 + slot] = group.instructions[slot];
  }
  return code + 8;
}

// Just under the 8 KiB of the first-level instruction cache.
constexpr int GROUPS = 120;

void write_loop(uint64_t *code, const Group &body) {
  code = write_group(code, {{LOAD_COUNTER, NOP, NOP, NOP, NOP, NOP, NOP}, {0x28, 0x20, 0x20, 0x20, 0x20, 0x20, 0x20}});
  for (int group = 0; group < GROUPS; group++)
    code = write_group(code, body);
  write_group(code, {{DECREMENT, TEST_COUNTER, branch_if_p0(-64 * GROUPS - 24), EXIT, NOP, NOP, NOP},
                     {0x28, 0x2c, 0x20, 0x2e, 0x20, 0x20, 0x20}});
}

uint64_t *find_canvas(char *cubin) {
  auto header = (Elf64_Ehdr *)cubin;
  auto sections = (Elf64_Shdr *)(cubin + header->e_shoff);
  const char *names = cubin + sections[header->e_shstrndx].sh_offset;
  for (int index = 0; index < header->e_shnum; index++)
    if (strcmp(names + sections[index].sh_name, ".text.canvas") == 0 && sections[index].sh_size >= 64 * (GROUPS + 2))
      return (uint64_t *)(cubin + sections[index].sh_offset);
  fprintf(stderr, "the cubin has no canvas\n");
  exit(1);
}

// The cycles that one SMX needs to take all its warps through one group.
double cycles_per_group(const char *cubin_path, const Group &body, int blocks, int threads) {
  alignas(8) static char cubin[1 << 16];
  FILE *file = fopen(cubin_path, "rb");
  if (!file || fread(cubin, 1, sizeof cubin, file) == 0) {
    perror(cubin_path);
    exit(1);
  }
  write_loop(find_canvas(cubin), body);
  CUmodule module;
  CUfunction kernel;
  check(cudaFree(nullptr));
  check(cudaError_t(cuModuleLoadData(&module, cubin)));
  check(cudaError_t(cuModuleGetFunction(&kernel, module, "canvas")));
  auto time = [&](int iterations) {
    float *unused = nullptr;
    void *arguments[] = {&iterations, &unused};
    return seconds(
        [&] { check(cudaError_t(cuLaunchKernel(kernel, blocks, 1, 1, threads, 1, 1, 0, 0, arguments, 0))); });
  };
  time(1);
  return (time(10) - time(2)) * clock_hertz() / (8 * GROUPS);
}

// Thread operations per cycle, from one block of 1024 threads.
double single_issue(const char *cubin, uint64_t opcode, int a, int b, int c) {
  Group body;
  for (int slot = 0; slot < 7; slot++) {
    body.instructions[slot] = encode(opcode, 12 + slot, a, b, c);
    body.controls[slot] = 0x20;
  }
  return 7 * 1024 / cycles_per_group(cubin, body, 1, 1024);
}

// Six operations issued one, two, two and one at a time. The last shares its cycle with a NOP.
double dual_issue(const char *cubin, uint64_t opcode) {
  Group body = {{}, {0x20, 0x04, 0x05, 0x04, 0x05, 0x04, 0x05}};
  for (int slot = 0; slot < 7; slot++)
    body.instructions[slot] = slot < 6 ? encode(opcode, 12 + slot, 4, 1, 0) : NOP;
  return 6 * 1024 / cycles_per_group(cubin, body, 1, 1024);
}

double dependent_ffma(const char *cubin, uint8_t control) {
  Group body;
  for (int slot = 0; slot < 7; slot++) {
    body.instructions[slot] = encode(FFMA, 0, 4, 1, 0);
    body.controls[slot] = control;
  }
  return cycles_per_group(cubin, body, 1, 32) / 7;
}

const Benchmark BENCHMARKS[] = {
    {"ffma_single", [](const char *cubin) { return single_issue(cubin, FFMA, 4, 1, 0); }},
    {"ffma_bank2", [](const char *cubin) { return single_issue(cubin, FFMA, 2, 1, 0); }},
    {"ffma_bank3", [](const char *cubin) { return single_issue(cubin, FFMA, 9, 3, 1); }},
    {"fmul_bank2", [](const char *cubin) { return single_issue(cubin, FMUL, 2, 0, 0); }},
    {"ffma_dual", [](const char *cubin) { return dual_issue(cubin, FFMA); }},
    {"fadd_dual", [](const char *cubin) { return dual_issue(cubin, FADD); }},
    {"ffma_chain", [](const char *cubin) { return dependent_ffma(cubin, 0x20); }},
    {"ffma_chain_control_0", [](const char *cubin) { return dependent_ffma(cubin, 0x00); }},
};

int main(int argc, char **argv) { return run_benchmark(BENCHMARKS, argc, argv); }
