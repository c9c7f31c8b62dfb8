#include "collector/probe/failures.h"

#include <string>

namespace gpuwhy::collector {

bool is_denial(const CudaError& error) {
  return error.result() == CUPTI_ERROR_INSUFFICIENT_PRIVILEGES ||
         error.result() == CUPTI_ERROR_VIRTUALIZED_DEVICE_INSUFFICIENT_PRIVILEGES;
}

void report_probe_failure(Recorder& recorder, const char* what, const CudaError& error) {
  if (is_denial(error)) {
    return recorder.notice(
        "counters-denied",
        "The driver denies access to the GPU's counters (ERR_NVGPUCTRPERM), so kernels are "
        "judged by timing, launch shape and code alone, without memory traffic or stalls. Run as "
        "root (in a container, with --cap-add=SYS_ADMIN), or have the administrator load the "
        "driver with NVreg_RestrictProfilingToAdminUsers=0.");
  }
  if (error.result() == CUPTI_ERROR_HARDWARE_BUSY) {
    return recorder.notice(
        "counters-busy",
        "Another process holds the GPU's counters, so kernels are judged without them. It may be "
        "another rank on the same GPU, another profiler, or DCGM (`dcgmi profile --pause`).");
  }
  recorder.notice("probe-failed", std::string(what) + " did not work (" + error.what() +
                                      "). `gpuwhy doctor` may tell why.");
}

}  // namespace gpuwhy::collector
