// Stands in for libcuda.so.1, libnvidia-ml.so.1 and libcupti.so as far as the launcher uses them.
// FAKE_* variables set the answers. It has one GPU, which does not report its temperature.
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

static int setting(const char* name, int otherwise) {
  return getenv(name) ? atoi(getenv(name)) : otherwise;
}

static int instance;  // The handle of its one MIG instance.

#define ANSWER(target, value) \
  { return *(target) = (value), 0; }
#define NAME(target, text) \
  { return strncpy(target, text, size), 0; }

// clang-format off
int cuInit(unsigned flags) { return setting("FAKE_INIT", 0); }
int cuDriverGetVersion(int* version) ANSWER(version, setting("FAKE_DRIVER", 13000))
int cuDeviceGetCount(int* count) ANSWER(count, 1)
int cuDeviceGetName(char* name, int size, int device) NAME(name, "Fake GPU")
int cuDeviceGetAttribute(int* value, int which, int device) ANSWER(value, which == 75 ? 8 : 6)
int cuptiGetVersion(unsigned* version) ANSWER(version, setting("FAKE_CUPTI", 130001))

int nvmlInit_v2(void) { return sleep(setting("FAKE_NVML_HANG", 0)); }
int nvmlSystemGetDriverVersion(char* release, unsigned size) NAME(release, "580.1")
int nvmlDeviceGetCount_v2(unsigned* count) ANSWER(count, 1)
int nvmlDeviceGetHandleByIndex_v2(unsigned index, void** gpu) ANSWER(gpu, gpu)
int nvmlDeviceGetUUID(void* gpu, char* uuid, unsigned size) NAME(uuid, gpu == &instance ? "MIG-part" : "GPU-fake")
int nvmlDeviceGetMaxMigDeviceCount(void* gpu, unsigned* count) ANSWER(count, setting("FAKE_MIG_SLOTS", 0))
int nvmlDeviceGetMigDeviceHandleByIndex(void* gpu, unsigned slot, void** part) { return *part = &instance, slot == 1 ? 0 : 6; }
int nvmlDeviceGetClockInfo(void* gpu, int clock, unsigned* mhz) ANSWER(mhz, clock == 1 ? 1980 : 3201)
int nvmlDeviceGetPowerUsage(void* gpu, unsigned* milliwatts) { return *milliwatts = 250500, gpu == &instance ? 3 : 0; }
int nvmlDeviceGetEnforcedPowerLimit(void* gpu, unsigned* milliwatts) ANSWER(milliwatts, 700000)
int nvmlDeviceGetTemperature(void* gpu, int sensor, unsigned* celsius) { return 3; }
int nvmlDeviceGetMemoryInfo(void* gpu, unsigned long long* bytes) ANSWER(&bytes[2], 6ULL << 30)
int nvmlDeviceGetMemoryInfo_v2(void* gpu, unsigned long long* bytes) { return bytes[4] = (gpu == &instance ? 1ULL : 5ULL) << 30, (unsigned)bytes[0] != 0x02000028; }
int nvmlDeviceGetCurrentClocksThrottleReasons(void* gpu, unsigned long long* bits) ANSWER(bits, 4)
