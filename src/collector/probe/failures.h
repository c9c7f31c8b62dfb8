#pragma once

#include "collector/core/recorder.h"
#include "collector/cuda/api.h"

namespace gpuwhy::collector {

bool is_denial(const CudaError& error);

// Tells the user why `what` did not work, and how to mend that.
void report_probe_failure(Recorder& recorder, const char* what, const CudaError& error);

}  // namespace gpuwhy::collector
