// The fields of --query-gpu and --query-compute-apps. Each reader returns NVML's error.
#include "fields.h"

#include <stdio.h>
#include <string.h>
#include <time.h>

#define READER(name)                                                                                                   \
  static int name(struct Subject of __attribute__((unused)), int which __attribute__((unused)), char *text)
#define PRINT(...) (snprintf(text, MAX_VALUE, __VA_ARGS__), 0)
// A reader of the `value` that `call` stores.
#define READ(name, type, call, ...)                                                                                    \
  READER(name) {                                                                                                       \
    type value;                                                                                                        \
    return call ?: PRINT(__VA_ARGS__);                                                                                 \
  }

enum { TOTAL, USED, FREE, RESERVED };

READER(name) { return nvmlDeviceGetName(of.card, text, MAX_VALUE); }
READER(uuid) { return nvmlDeviceGetUUID(of.card, text, MAX_VALUE); }
READER(driver) { return nvmlSystemGetDriverVersion(text, MAX_VALUE); }
READER(process) { return PRINT("%u", of.process.pid); }
READER(process_name) { return nvmlSystemGetProcessName(of.process.pid, text, MAX_VALUE); }
READER(process_memory) { return PRINT("%llu", of.process.usedGpuMemory >> 20); }
READ(count, unsigned, nvmlDeviceGetCount(&value), "%u", value)
READ(number, unsigned, nvmlDeviceGetIndex(of.card, &value), "%u", value)
READ(bus_id, nvmlPciInfo_t, nvmlDeviceGetPciInfo(of.card, &value), "%s", value.busId)
READ(bus, nvmlPciInfo_t, nvmlDeviceGetPciInfo(of.card, &value), "0x%02X", value.bus)
READ(state, nvmlPstates_t, nvmlDeviceGetPerformanceState(of.card, &value), "P%d", value)
READ(mode, nvmlComputeMode_t, nvmlDeviceGetComputeMode(of.card, &value), value ? "Other" : "Default")
READ(persistence, nvmlEnableState_t, nvmlDeviceGetPersistenceMode(of.card, &value), value ? "Enabled" : "Disabled")
READ(display, nvmlEnableState_t, nvmlDeviceGetDisplayActive(of.card, &value), value ? "Enabled" : "Disabled")
READ(ecc, nvmlEnableState_t, nvmlDeviceGetEccMode(of.card, &value, &value), value ? "Enabled" : "Disabled")
READ(megahertz, unsigned, nvmlDeviceGetClockInfo(of.card, which, &value), "%u", value)
READ(power, unsigned, nvmlDeviceGetPowerUsage(of.card, &value), "%.2f", value / 1e3)
READ(memory, nvmlMemory_v2_t, nvmlDeviceGetMemoryInfo_v2(of.card, &value), "%llu",
     (unsigned long long[]){value.total, value.used, value.free, value.reserved}[which] >> 20)

READER(use) {
  nvmlUtilization_t rates;
  int error = nvmlDeviceGetUtilizationRates(of.card, &rates);
  if (error)
    return error;
  unsigned percent = which ? rates.memory : rates.gpu;
  return percent == (unsigned)NVML_VALUE_NOT_AVAILABLE ? NVML_ERROR_NO_DATA : PRINT("%u", percent);
}

READER(capability) {
  int major, minor;
  return nvmlDeviceGetCudaComputeCapability(of.card, &major, &minor) ?: PRINT("%d.%d", major, minor);
}

READER(timestamp) {
  struct timespec now;
  char date[32];
  clock_gettime(CLOCK_REALTIME, &now);
  strftime(date, sizeof date, "%Y/%m/%d %H:%M:%S", localtime(&now.tv_sec));
  return PRINT("%s.%03ld", date, now.tv_nsec / 1000000);
}

static const struct Field card_fields[] = {
    {"timestamp", NULL, timestamp, 0},
    {"driver_version", NULL, driver, 0},
    {"count", NULL, count, 0},
    {"index", NULL, number, 0},
    {"name gpu_name", NULL, name, 0},
    {"uuid gpu_uuid", NULL, uuid, 0},
    {"pci.bus_id gpu_bus_id", NULL, bus_id, 0},
    {"pci.bus", NULL, bus, 0},
    {"compute_cap", NULL, capability, 0},
    {"compute_mode", NULL, mode, 0},
    {"pstate", NULL, state, 0},
    {"persistence_mode", NULL, persistence, 0},
    {"display_mode", NULL, display, 0},
    {"display_active", NULL, display, 0},
    {"ecc.mode.current", NULL, ecc, 0},
    {"ecc.mode.pending", NULL, ecc, 0},
    {"memory.total", "MiB", memory, TOTAL},
    {"memory.reserved", "MiB", memory, RESERVED},
    {"memory.used", "MiB", memory, USED},
    {"memory.free", "MiB", memory, FREE},
    {"utilization.gpu", "%", use, 0},
    {"utilization.memory", "%", use, 1},
    {"power.draw", "W", power, 0},
    {"clocks.current.graphics clocks.gr", "MHz", megahertz, NVML_CLOCK_GRAPHICS},
    {"clocks.current.sm clocks.sm", "MHz", megahertz, NVML_CLOCK_SM},
    {"clocks.current.memory clocks.mem", "MHz", megahertz, NVML_CLOCK_MEM},
    {"clocks.applications.graphics clocks.applications.gr", "MHz", megahertz, NVML_CLOCK_GRAPHICS},
    {"clocks.applications.memory clocks.applications.mem", "MHz", megahertz, NVML_CLOCK_MEM},
    {"clocks.max.graphics clocks.max.gr", "MHz", megahertz, NVML_CLOCK_GRAPHICS},
    {"clocks.max.sm", "MHz", megahertz, NVML_CLOCK_SM},
    {"clocks.max.memory clocks.max.mem", "MHz", megahertz, NVML_CLOCK_MEM},
    {.names = "serial gpu_serial"},
    {.names = "vbios_version"},
    {.names = "temperature.gpu"},
    {.names = "temperature.memory"},
    {.names = "fan.speed", "%"},
    {.names = "power.limit", "W"},
    {.names = "power.max_limit", "W"},
    {.names = "enforced.power.limit", "W"},
    {.names = "pcie.link.gen.current"},
    {.names = "pcie.link.gen.max"},
    {.names = "pcie.link.width.current"},
    {.names = "pcie.link.width.max"},
    {.names = "mig.mode.current"},
    {0},
};

static const struct Field process_fields[] = {
    {"timestamp", NULL, timestamp, 0},
    {"gpu_name", NULL, name, 0},
    {"gpu_bus_id", NULL, bus_id, 0},
    {"gpu_uuid", NULL, uuid, 0},
    {.names = "gpu_serial"},
    {"pid", NULL, process, 0},
    {"process_name name", NULL, process_name, 0},
    {"used_gpu_memory used_memory", "MiB", process_memory, 0},
    {0},
};

const struct Field *field_named(const char *name, int of_process) {
  for (const struct Field *field = of_process ? process_fields : card_fields; field->names; field++)
    for (const char *word = field->names; *word; word += strspn(word, " ")) {
      size_t length = strcspn(word, " ");
      if (length == strlen(name) && !strncmp(word, name, length))
        return field;
      word += length;
    }
  return NULL;
}

char *value_of(const struct Field *field, struct Subject subject, int with_unit, char *text) {
  if (!field->read || field->read(subject, field->which, text))
    return strcpy(text, "[N/A]");
  size_t length = strlen(text);
  if (with_unit && field->unit)
    snprintf(text + length, MAX_VALUE - length, " %s", field->unit);
  return text;
}

void list_fields(int of_process) {
  for (const struct Field *field = of_process ? process_fields : card_fields; field->names; field++)
    printf("%s%s\n", field->names, field->read ? "" : " (not modelled)");
}
