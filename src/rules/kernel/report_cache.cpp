#include "rules/kernel/report_cache.h"

#include "base/parallel.h"

namespace gpuwhy {

std::vector<const KernelReport*> KernelReportCache::reports_of(const std::vector<Index>& kernels) {
  std::vector<const KernelReport*> reports;
  std::vector<std::pair<Index, KernelReport*>> fresh;
  for (const Index kernel : kernels) {
    const auto [entry, added] = made_.try_emplace(kernel);
    reports.push_back(&entry->second);
    if (added) fresh.emplace_back(kernel, &entry->second);
  }
  for_each_in_parallel(fresh.size(), [&](std::size_t i) {
    const auto [kernel, report] = fresh[i];
    *report = report_without_savings(kernel_view(profile_, kernel, launches_[kernel]));
  });
  for (const auto& [kernel, report] : fresh) add_savings(*report, what_if_);
  return reports;
}

}  // namespace gpuwhy
