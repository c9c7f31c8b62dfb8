#pragma once

#include <sched.h>

#include <algorithm>
#include <atomic>
#include <future>
#include <vector>

namespace gpuwhy {

inline std::size_t usable_cores() {
  cpu_set_t cores;
  return sched_getaffinity(0, sizeof cores, &cores) == 0 ? CPU_COUNT(&cores) : 1;
}

// Calls `job` with each number below `count`, on all cores. Passes on what a job throws.
template <class Job>
void for_each_in_parallel(std::size_t count, Job job) {
  std::atomic<std::size_t> next = 0;
  std::vector<std::future<void>> workers;
  for (std::size_t i = 0; i < std::min(count, usable_cores()); ++i) {
    workers.push_back(std::async(std::launch::async, [&] {
      for (std::size_t mine = next++; mine < count; mine = next++) job(mine);
    }));
  }
  for (auto& worker : workers) worker.get();
}

}  // namespace gpuwhy
