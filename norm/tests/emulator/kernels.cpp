#include "emulator/emulator.h"
#include "emulator/gpu.h"
// After the hardware's names, which it uses.
#include "kernel/kernel.h"

namespace gpuwhy::norm {
namespace {

template <template <Type, Variant> class Direction, Type kType>
KernelFunction by_variant(Variant variant) {
  using enum Variant;
  if (variant == kInPieces) return run_block<Direction<kType, kInPieces>>;
  if (variant == kWhole) return run_block<Direction<kType, kWhole>>;
  if (variant == kUsual) return run_block<Direction<kType, kUsual>>;
  if (variant == kWide) return run_block<Direction<kType, kWide>>;
  return stream_block<Direction<kType, kStreaming>>;
}

template <Type kType>
KernelFunction by_direction(const Launch& launch) {
  return launch.is_backward ? by_variant<BackwardPass, kType>(variant_of(launch))
                            : by_variant<ForwardPass, kType>(variant_of(launch));
}

}  // namespace

KernelFunction kernel_for(const Launch& launch) {
  if (launch.layer.type == Type::kFloat32) return by_direction<Type::kFloat32>(launch);
  if (launch.layer.type == Type::kFloat16) return by_direction<Type::kFloat16>(launch);
  return by_direction<Type::kBFloat16>(launch);
}

}  // namespace gpuwhy::norm
