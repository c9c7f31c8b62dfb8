#pragma once

#include <map>

#include "rules/kernel/report.h"

namespace gpuwhy {

// Makes each kernel's report once, for the diagnosis and the page alike. The profile and `what_if`
// must outlive it.
class KernelReportCache {
 public:
  KernelReportCache(const Profile& profile, const WhatIf& what_if)
      : profile_(profile), what_if_(what_if), launches_(kernel_launches(profile)) {}

  // In the order asked for. Those that are new are made on all cores.
  std::vector<const KernelReport*> reports_of(const std::vector<Index>& kernels);

 private:
  const Profile& profile_;
  const WhatIf& what_if_;
  std::vector<KernelLaunches> launches_;
  std::map<Index, KernelReport> made_;
};

}  // namespace gpuwhy
