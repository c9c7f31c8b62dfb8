#include "emulator/emulator.h"
#include "emulator/gpu.h"
// After the hardware's names, which it uses.
#include "kernel/kernel.h"

namespace gpuwhy::norm {
namespace {

template <Type kType, bool kWhole>
KernelFunction by_direction(const Launch& launch) {
  return launch.is_backward ? run_block<BackwardPass<kType, kWhole>>
                            : run_block<ForwardPass<kType, kWhole>>;
}

template <Type kType>
KernelFunction by_access(const Launch& launch) {
  if (launch.streams()) {
    return launch.is_backward ? stream_block<BackwardPass<kType, true>>
                              : stream_block<ForwardPass<kType, true>>;
  }
  return launch.plan.access_bytes == kVectorBytes ? by_direction<kType, true>(launch)
                                                  : by_direction<kType, false>(launch);
}

}  // namespace

KernelFunction kernel_for(const Launch& launch) {
  if (launch.layer.type == Type::kFloat32) return by_access<Type::kFloat32>(launch);
  if (launch.layer.type == Type::kFloat16) return by_access<Type::kFloat16>(launch);
  return by_access<Type::kBFloat16>(launch);
}

}  // namespace gpuwhy::norm
