// Names its phases with NVTX 3, and watches its card through NVML and nvidia-smi.
// nvcc: -lnvidia-ml
#include "check.h"

#include <nvml.h>
#include <nvtx3/nvToolsExt.h>
#include <unistd.h>

__global__ void scale(float *values) { values[blockIdx.x * 256 + threadIdx.x] *= 3; }

int main() {
  nvmlDevice_t card;
  unsigned count = 0, before, after = 0;
  unsigned long long energy = 0;
  SHOW(nvmlDeviceGetCount(&count));
  OK(nvmlInit());
  SHOW(nvmlDeviceGetCount(&count) ?: count);
  OK(nvmlDeviceGetHandleByIndex(1, &card));
  SHOW(nvmlDeviceGetTemperature(card, NVML_TEMPERATURE_GPU, &before));

  SHOW(nvtxRangePushA("all"));
  nvtxRangeId_t allocating = nvtxRangeStartW(L"allocating é");
  OK(cudaSetDevice(1));
  float *values = zeros<float>(3 << 20);
  nvtxRangeEnd(allocating);
  OK(nvmlDeviceGetPowerUsage(card, &before));

  nvtxDomainHandle_t domain = nvtxDomainCreateA("solver");
  nvtxEventAttributes_t step = {NVTX_VERSION, NVTX_EVENT_ATTRIB_STRUCT_SIZE};
  step.messageType = NVTX_MESSAGE_TYPE_REGISTERED;
  step.message.registered = nvtxDomainRegisterStringA(domain, "step");
  SHOW(nvtxDomainRangePushEx(domain, &step));
  SHOW(nvtxRangePushA("inner"));
  scale<<<1024, 256>>>(values);
  OK(cudaDeviceSynchronize());
  SHOW(nvtxRangePop());
  SHOW(nvtxDomainRangePop(domain));
  SHOW(nvtxDomainRangePop(domain));
  nvtxMarkA("done");

  SHOW(nvmlDeviceGetPowerUsage(card, &after));
  SHOW(nvmlDeviceGetTotalEnergyConsumption(card, &energy));
  fprintf(stderr, "measured %u %u %llu\n", before, after, energy);
  fflush(stdout);
  system("nvidia-smi -i 1 --query-gpu=name,utilization.memory --format=csv,noheader >&2");
  return system("nvidia-smi -L; nvidia-smi --query-gpu=index,memory.used,fan.speed,compute_cap --format=csv;"
                "nvidia-smi --query-compute-apps=gpu_bus_id,pid,used_memory --format=csv,noheader,nounits");
}
