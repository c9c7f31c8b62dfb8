#pragma once

#include <string_view>

#include "analysis/kernel/view.h"

namespace gpuwhy {

// What to do about a rule in a kernel that is written in Triton, which has neither threads nor
// shared memory to arrange. Empty for another kernel, or where the usual advice holds.
std::string_view triton_advice(const KernelView& kernel, std::string_view rule);

}  // namespace gpuwhy
