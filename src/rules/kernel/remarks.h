// What a kernel's figures mean, beyond its faults.
#pragma once

#include "rules/kernel/fault.h"
#include "rules/rule.h"

namespace gpuwhy {

struct KernelRemark : Note {
  std::string section;        // The key of the section that it belongs to; empty for the whole.
  bool in_diagnosis = false;  // Also worth a note in the diagnosis, if the kernel is hot.
};

// Whether a cache is the limit, and the input cannot tell if its traffic is needed.
bool may_be_needless(const KernelView& kernel);

// What holds the kernel back, in a few sentences.
std::string kernel_verdict(const KernelView& kernel, bool at_limit, bool waits_for_latency);

std::vector<KernelRemark> kernel_remarks(const KernelView& kernel,
                                         const std::vector<KernelFault>& faults);

}  // namespace gpuwhy
