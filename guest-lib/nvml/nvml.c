// NVML, answered from the configuration and the model. It shows every card, whatever CUDA_VISIBLE_DEVICES says.
#include "include/nvml.h"

#include <fcntl.h>
#include <stdint.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/ioctl.h>
#include <unistd.h>

#include "../src/door.h"

enum { MAX_CARDS = 8, MAX_TEXT = 256, CUDA_NOT_READY = 600, CUDA_NOT_SUPPORTED = 801, NVIDIA = 0x10de };
// The driver that came with CUDA 11.8.
#define DRIVER_VERSION "520.61.05"

static struct nvmlDevice_st {
  struct m2s_CardInfo info;
  char name[MAX_TEXT], uuid[MAX_TEXT];
} cards[MAX_CARDS];
static int simulator = -1, initialisations;

#define ASK(call, ...) translated(ioctl(simulator, M2S_##call, WORDS(NULL, call, __VA_ARGS__)))
#define COUNT (cards[0].info.count)
#define NUMBER(card) ((unsigned)((card)-cards))
// A function's steps are chained with `?:`, which stops at the first error.
#define NEED(condition)                                                                                                \
  (!initialisations ? NVML_ERROR_UNINITIALIZED : (condition) ? NVML_SUCCESS : NVML_ERROR_INVALID_ARGUMENT)
#define IS_CARD(card) ((card) >= cards && (card) < cards + COUNT)
#define ANSWER(out, value) (NEED(IS_CARD(card) && (out)) ?: (*(out) = (value), NVML_SUCCESS))

static nvmlReturn_t translated(int error) {
  if (error == CUDA_NOT_READY)
    return NVML_ERROR_NO_DATA;
  return !error ? NVML_SUCCESS : error == CUDA_NOT_SUPPORTED ? NVML_ERROR_NOT_SUPPORTED : NVML_ERROR_UNKNOWN;
}

static nvmlReturn_t give_text(char *buffer, unsigned capacity, const char *text) {
  return NEED(buffer) ?: strlen(text) < capacity ? (strcpy(buffer, text), NVML_SUCCESS) : NVML_ERROR_INSUFFICIENT_SIZE;
}

const char *nvmlErrorString(nvmlReturn_t error) {
  static const char *const texts[] = {
      [NVML_SUCCESS] = "Success",
      [NVML_ERROR_UNINITIALIZED] = "Uninitialized",
      [NVML_ERROR_INVALID_ARGUMENT] = "Invalid Argument",
      [NVML_ERROR_NOT_SUPPORTED] = "Not Supported",
      [NVML_ERROR_NOT_FOUND] = "Not Found",
      [NVML_ERROR_INSUFFICIENT_SIZE] = "Insufficient Size",
      [NVML_ERROR_DRIVER_NOT_LOADED] = "Driver Not Loaded: run this under m2s-rs run",
      [NVML_ERROR_MEMORY] = "Insufficient Memory",
      [NVML_ERROR_NO_DATA] = "No data",
  };
  return error < sizeof texts / sizeof *texts && texts[error] ? texts[error] : "Unknown Error";
}

nvmlReturn_t nvmlInit_v2(void) {
  if (simulator < 0 && (simulator = open("/dev/kepler", O_RDWR | O_CLOEXEC)) < 0)
    return NVML_ERROR_DRIVER_NOT_LOADED;
  nvmlReturn_t error = NVML_SUCCESS;
  for (unsigned i = 0; !error && (i == 0 || i < COUNT); i++)
    error = ASK(CardDescribe, i, &cards[i].info, cards[i].name, cards[i].uuid, MAX_TEXT);
  __atomic_add_fetch(&initialisations, !error, __ATOMIC_SEQ_CST);
  return error;
}
nvmlReturn_t nvmlInitWithFlags(unsigned flags) { return (void)flags, nvmlInit_v2(); }
nvmlReturn_t nvmlShutdown(void) {
  return NEED(1) ?: (__atomic_sub_fetch(&initialisations, 1, __ATOMIC_SEQ_CST), NVML_SUCCESS);
}

nvmlReturn_t nvmlSystemGetDriverVersion(char *text, unsigned capacity) {
  return give_text(text, capacity, DRIVER_VERSION);
}
nvmlReturn_t nvmlSystemGetNVMLVersion(char *text, unsigned capacity) {
  return give_text(text, capacity, "11." DRIVER_VERSION);
}
nvmlReturn_t nvmlSystemGetCudaDriverVersion(int *version) {
  return version ? (*version = 11080, NVML_SUCCESS) : NVML_ERROR_INVALID_ARGUMENT;
}
nvmlReturn_t nvmlSystemGetCudaDriverVersion_v2(int *version) { return nvmlSystemGetCudaDriverVersion(version); }
nvmlReturn_t nvmlSystemGetProcessName(unsigned process, char *name, unsigned capacity) {
  char path[32], command[4096] = "";
  snprintf(path, sizeof path, "/proc/%u/cmdline", process);
  int file = open(path, O_RDONLY | O_CLOEXEC), is_found = file >= 0 && read(file, command, sizeof command - 1) > 0;
  close(file);
  return NEED(name && capacity)
             ?: is_found ? (snprintf(name, capacity, "%s", command), NVML_SUCCESS)
                         : NVML_ERROR_NOT_FOUND;
}

// Finding cards

nvmlReturn_t nvmlDeviceGetCount_v2(unsigned *count) { return NEED(count) ?: (*count = COUNT, NVML_SUCCESS); }
nvmlReturn_t nvmlDeviceGetHandleByIndex_v2(unsigned index, nvmlDevice_t *card) {
  return NEED(card && index < COUNT) ?: (*card = &cards[index], NVML_SUCCESS);
}
nvmlReturn_t nvmlDeviceGetHandleByUUID(const char *uuid, nvmlDevice_t *card) {
  for (unsigned i = 0; uuid && i < COUNT; i++)
    if (!strcmp(uuid, cards[i].uuid))
      return nvmlDeviceGetHandleByIndex_v2(i, card);
  return NEED(uuid && card) ?: NVML_ERROR_NOT_FOUND;
}
nvmlReturn_t nvmlDeviceGetHandleByPciBusId_v2(const char *id, nvmlDevice_t *card) {
  unsigned domain, bus, device, is_id = id && sscanf(id, "%x:%x:%x", &domain, &bus, &device) == 3;
  for (unsigned i = 0; is_id && i < COUNT; i++)
    if (domain == 0 && bus == cards[i].info.bus && device == 0)
      return nvmlDeviceGetHandleByIndex_v2(i, card);
  return NEED(is_id && card) ?: NVML_ERROR_NOT_FOUND;
}

// What a card is

nvmlReturn_t nvmlDeviceGetName(nvmlDevice_t card, char *name, unsigned capacity) {
  return NEED(IS_CARD(card)) ?: give_text(name, capacity, card->name);
}
nvmlReturn_t nvmlDeviceGetUUID(nvmlDevice_t card, char *uuid, unsigned capacity) {
  return NEED(IS_CARD(card)) ?: give_text(uuid, capacity, card->uuid);
}
nvmlReturn_t nvmlDeviceGetIndex(nvmlDevice_t card, unsigned *index) { return ANSWER(index, NUMBER(card)); }
nvmlReturn_t nvmlDeviceGetMinorNumber(nvmlDevice_t card, unsigned *number) { return ANSWER(number, NUMBER(card)); }
nvmlReturn_t nvmlDeviceGetBrand(nvmlDevice_t card, nvmlBrandType_t *brand) {
  return ANSWER(brand, strstr(card->name, "Tesla")     ? NVML_BRAND_TESLA
                       : strstr(card->name, "GeForce") ? NVML_BRAND_GEFORCE
                                                       : NVML_BRAND_UNKNOWN);
}
nvmlReturn_t nvmlDeviceGetArchitecture(nvmlDevice_t card, nvmlDeviceArchitecture_t *architecture) {
  return ANSWER(architecture, NVML_DEVICE_ARCH_KEPLER);
}
nvmlReturn_t nvmlDeviceGetCudaComputeCapability(nvmlDevice_t card, int *major, int *minor) {
  return ANSWER(major, 3) ?: ANSWER(minor, 5);
}
nvmlReturn_t nvmlDeviceGetNumGpuCores(nvmlDevice_t card, unsigned *cores) { return ANSWER(cores, card->info.cores); }
nvmlReturn_t nvmlDeviceGetMemoryBusWidth(nvmlDevice_t card, unsigned *bits) {
  return ANSWER(bits, card->info.memory_bus_bits);
}

static nvmlPciInfo_t pci_info(unsigned bus) {
  nvmlPciInfo_t info = {.bus = bus, .pciDeviceId = NVIDIA};
  snprintf(info.busIdLegacy, sizeof info.busIdLegacy, "0000:%02X:00.0", bus & 0xff);
  snprintf(info.busId, sizeof info.busId, "00000000:%02X:00.0", bus);
  return info;
}
nvmlReturn_t nvmlDeviceGetPciInfo_v3(nvmlDevice_t card, nvmlPciInfo_t *info) {
  return ANSWER(info, pci_info(card->info.bus));
}
nvmlReturn_t nvmlDeviceGetTopologyCommonAncestor(nvmlDevice_t card, nvmlDevice_t other, nvmlGpuTopologyLevel_t *level) {
  return NEED(IS_CARD(other)) ?: ANSWER(level, card == other ? NVML_TOPOLOGY_INTERNAL : NVML_TOPOLOGY_HOSTBRIDGE);
}
nvmlReturn_t nvmlDeviceGetP2PStatus(nvmlDevice_t card, nvmlDevice_t other, nvmlGpuP2PCapsIndex_t use,
                                    nvmlGpuP2PStatus_t *status) {
  return NEED(IS_CARD(other))
             ?: ANSWER(status, use <= NVML_P2P_CAPS_INDEX_WRITE ? NVML_P2P_STATUS_OK : NVML_P2P_STATUS_NOT_SUPPORTED);
}

// How it is set. Its clocks never change.

nvmlReturn_t nvmlDeviceGetClockInfo(nvmlDevice_t card, nvmlClockType_t type, unsigned *mhz) {
  if (type > NVML_CLOCK_MEM)
    return NVML_ERROR_NOT_SUPPORTED;
  return ANSWER(mhz, type == NVML_CLOCK_MEM ? card->info.memory_clock_mhz : card->info.clock_mhz);
}
nvmlReturn_t nvmlDeviceGetMaxClockInfo(nvmlDevice_t card, nvmlClockType_t type, unsigned *mhz) {
  return nvmlDeviceGetClockInfo(card, type, mhz);
}
nvmlReturn_t nvmlDeviceGetApplicationsClock(nvmlDevice_t card, nvmlClockType_t type, unsigned *mhz) {
  return nvmlDeviceGetClockInfo(card, type, mhz);
}
nvmlReturn_t nvmlDeviceGetDefaultApplicationsClock(nvmlDevice_t card, nvmlClockType_t type, unsigned *mhz) {
  return nvmlDeviceGetClockInfo(card, type, mhz);
}
nvmlReturn_t nvmlDeviceGetClock(nvmlDevice_t card, nvmlClockType_t type, nvmlClockId_t which, unsigned *mhz) {
  return (void)which, nvmlDeviceGetClockInfo(card, type, mhz);
}
nvmlReturn_t nvmlDeviceGetPerformanceState(nvmlDevice_t card, nvmlPstates_t *state) {
  return ANSWER(state, NVML_PSTATE_0);
}
nvmlReturn_t nvmlDeviceGetPowerState(nvmlDevice_t card, nvmlPstates_t *state) { return ANSWER(state, NVML_PSTATE_0); }
nvmlReturn_t nvmlDeviceGetComputeMode(nvmlDevice_t card, nvmlComputeMode_t *mode) {
  return ANSWER(mode, NVML_COMPUTEMODE_DEFAULT);
}
nvmlReturn_t nvmlDeviceGetPersistenceMode(nvmlDevice_t card, nvmlEnableState_t *mode) {
  return ANSWER(mode, NVML_FEATURE_ENABLED);
}
nvmlReturn_t nvmlDeviceGetDisplayMode(nvmlDevice_t card, nvmlEnableState_t *mode) {
  return ANSWER(mode, NVML_FEATURE_DISABLED);
}
nvmlReturn_t nvmlDeviceGetDisplayActive(nvmlDevice_t card, nvmlEnableState_t *mode) {
  return ANSWER(mode, NVML_FEATURE_DISABLED);
}
nvmlReturn_t nvmlDeviceGetEccMode(nvmlDevice_t card, nvmlEnableState_t *current, nvmlEnableState_t *pending) {
  return ANSWER(current, card->info.has_ecc) ?: ANSWER(pending, card->info.has_ecc);
}

// What it is doing

#define MEASURE(reading, value) (NEED(IS_CARD(card)) ?: ASK(CardMeasure, NUMBER(card), M2S_Reading_##reading, value))

nvmlReturn_t nvmlDeviceGetMemoryInfo(nvmlDevice_t card, nvmlMemory_t *memory) {
  unsigned long long total, free;
  return MEASURE(TotalBytes, &total) ?: MEASURE(FreeBytes, &free) ?: ANSWER(memory, ((nvmlMemory_t){total, free, total - free}));
}
nvmlReturn_t nvmlDeviceGetMemoryInfo_v2(nvmlDevice_t card, nvmlMemory_v2_t *memory) {
  nvmlMemory_t found;
  return nvmlDeviceGetMemoryInfo(card, &found)
             ?: ANSWER(memory, ((nvmlMemory_v2_t){nvmlMemory_v2, found.total, 0, found.free, found.used}));
}
// Programs want the first of the two figures, so they get it even when the second is not available.
nvmlReturn_t nvmlDeviceGetUtilizationRates(nvmlDevice_t card, nvmlUtilization_t *rates) {
  unsigned long long busy, memory = (unsigned)NVML_VALUE_NOT_AVAILABLE;
  (void)MEASURE(MemoryPercent, &memory);
  return MEASURE(BusyPercent, &busy) ?: ANSWER(rates, ((nvmlUtilization_t){busy, memory}));
}
nvmlReturn_t nvmlDeviceGetPowerUsage(nvmlDevice_t card, unsigned *milliwatts) {
  unsigned long long found;
  return MEASURE(Milliwatts, &found) ?: ANSWER(milliwatts, found);
}
nvmlReturn_t nvmlDeviceGetTotalEnergyConsumption(nvmlDevice_t card, unsigned long long *millijoules) {
  return NEED(millijoules) ?: MEASURE(Millijoules, millijoules);
}

// The first version of the function has a shorter structure, so `bytes` is the size of one.
static nvmlReturn_t list_processes(nvmlDevice_t card, unsigned *count, void *processes, size_t bytes) {
  enum { MAX_USERS = 1024 };
  struct m2s_CardUser users[MAX_USERS];
  unsigned found = MAX_USERS;
  nvmlReturn_t error = NEED(IS_CARD(card) && count) ?: ASK(CardListUsers, NUMBER(card), users, &found);
  if (error)
    return error;
  unsigned room = processes ? *count : 0;
  *count = found < MAX_USERS ? found : MAX_USERS;
  for (unsigned i = 0; *count <= room && i < *count; i++)
    memcpy((char *)processes + i * bytes,
           &(nvmlProcessInfo_t){users[i].process, (uint64_t)users[i].mebibytes << 20, ~0u, ~0u}, bytes);
  return *count <= room ? NVML_SUCCESS : NVML_ERROR_INSUFFICIENT_SIZE;
}
nvmlReturn_t nvmlDeviceGetComputeRunningProcesses_v3(nvmlDevice_t card, unsigned *count, nvmlProcessInfo_t *processes) {
  return list_processes(card, count, processes, sizeof *processes);
}
nvmlReturn_t nvmlDeviceGetGraphicsRunningProcesses_v3(nvmlDevice_t card, unsigned *count,
                                                      nvmlProcessInfo_t *processes) {
  return (void)processes, ANSWER(count, 0);
}

// Earlier versions

#undef nvmlInit
#undef nvmlDeviceGetCount
#undef nvmlDeviceGetHandleByIndex
#undef nvmlDeviceGetHandleByPciBusId
#undef nvmlDeviceGetPciInfo
#undef nvmlDeviceGetComputeRunningProcesses
#undef nvmlDeviceGetGraphicsRunningProcesses
#define SAME_AS(newest, name) __typeof__(newest) name __attribute__((alias(#newest)));
SAME_AS(nvmlInit_v2, nvmlInit)
SAME_AS(nvmlDeviceGetCount_v2, nvmlDeviceGetCount)
SAME_AS(nvmlDeviceGetHandleByIndex_v2, nvmlDeviceGetHandleByIndex)
SAME_AS(nvmlDeviceGetHandleByPciBusId_v2, nvmlDeviceGetHandleByPciBusId)
SAME_AS(nvmlDeviceGetComputeRunningProcesses_v3, nvmlDeviceGetComputeRunningProcesses_v2)
SAME_AS(nvmlDeviceGetGraphicsRunningProcesses_v3, nvmlDeviceGetGraphicsRunningProcesses_v2)
SAME_AS(nvmlDeviceGetGraphicsRunningProcesses_v3, nvmlDeviceGetGraphicsRunningProcesses)

nvmlReturn_t nvmlDeviceGetComputeRunningProcesses(nvmlDevice_t card, unsigned *count, void *processes) {
  return list_processes(card, count, processes, offsetof(nvmlProcessInfo_t, gpuInstanceId));
}
