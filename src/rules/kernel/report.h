// A kernel with all that is concluded about it.
#pragma once

#include "rules/kernel/remarks.h"

namespace gpuwhy {

struct KernelReport {
  KernelView view;
  bool at_limit = false;  // A part of the GPU is saturated, and not with needless work.
  std::string verdict;
  std::vector<Finding> findings;  // Only those that the user can act on.
  std::vector<KernelRemark> remarks;
};

// The view's profile must outlive the report.
KernelReport kernel_report(KernelView kernel, const WhatIf& what_if);

// Its two halves. The first can run on several threads at once.
KernelReport report_without_savings(KernelView kernel);
void add_savings(KernelReport& report, const WhatIf& what_if);

// The command that would measure these kernels with replay.
std::string probe_command(const Profile& profile, const std::vector<Index>& kernels);

}  // namespace gpuwhy
