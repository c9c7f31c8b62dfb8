// What each tool adds to the thread that it records. docs/figures.md has the measurements.
#pragma once

#include "model/profile.h"

namespace gpuwhy {

// Nsight Systems and nvprof also time the calls that they do not list, so a launch bears those too.
constexpr RecordingCost kNvidiaToolCost{
    .launch_ns = 3500, .call_ns = 500, .range_ns = 300, .os_call_ns = 500};

// These costs are host code, so they follow the host's speed and the state of its caches, for which
// the time of a launch stands in. Each gives every process its cost.
void set_collector_cost(Profile& profile);
void set_torch_profiler_cost(Profile& profile);

}  // namespace gpuwhy
