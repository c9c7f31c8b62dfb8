#include "import/recording_costs.h"

#include <algorithm>

namespace gpuwhy {
namespace {

// Beyond this, launches are slow for another reason than a slow host, such as a full queue.
constexpr Nanos kSlowestLaunch = 16 * kMicrosecond;

// By process: the lower quartile, or zero.
std::vector<double> launch_times_ns(const Profile& profile) {
  std::vector<std::vector<Nanos>> launches_ns(profile.processes.size());
  for (const Call& call : profile.calls) {
    if (call.kind != CallKind::kLaunch) continue;
    launches_ns[profile.threads[call.thread].process].push_back(call.duration_ns());
  }
  std::vector<double> usual_ns(launches_ns.size());
  for (std::size_t process = 0; process < launches_ns.size(); ++process) {
    auto& times_ns = launches_ns[process];
    if (times_ns.empty()) continue;
    const auto quartile = times_ns.begin() + times_ns.size() / 4;
    std::ranges::nth_element(times_ns, quartile);
    usual_ns[process] = static_cast<double>(std::min(*quartile, kSlowestLaunch));
  }
  return usual_ns;
}

}  // namespace

// Fitted to the programs of bench/pairs and bench/overhead.py, timed bare and recorded.
void set_collector_cost(Profile& profile) {
  constexpr double kLeastLaunchNs = 3600;  // Also where all work comes from graphs.
  const std::vector<double> launches_ns = launch_times_ns(profile);
  for (std::size_t process = 0; process < launches_ns.size(); ++process) {
    const double launch_ns = std::max(launches_ns[process], kLeastLaunchNs);
    profile.processes[process].recording_cost = {
        .launch_ns = 0.5 * launch_ns, .call_ns = 600, .range_ns = 200, .os_call_ns = 2000};
  }
}

// Fitted to one training loop, timed bare and traced.
void set_torch_profiler_cost(Profile& profile) {
  const std::vector<double> launches_ns = launch_times_ns(profile);
  for (std::size_t process = 0; process < launches_ns.size(); ++process) {
    const double launch_ns = launches_ns[process];
    profile.processes[process].recording_cost = {
        .launch_ns = 0.3 * launch_ns, .call_ns = 0.06 * launch_ns, .range_ns = 0.8 * launch_ns};
  }
}

}  // namespace gpuwhy
