// Runs the library's real kernels on the CPU, in place of src/runtime.cu.
//
// Each thread is a fiber. They run in random order, each as far as it can, so a missing barrier
// shows. A copy to shared memory arrives as late as it may, and spoils its target until then.
// Only a cooperative grid's blocks run at once. A hang is an Error.
#pragma once

#include "runtime.h"

namespace gpuwhy::norm {

struct Emulator {
  // Small, so that small tensors need waves, registers and a second read.
  Device device = {.sms = 6,
                   .shared_bytes = 100 << 10,
                   .l2_bytes = 1 << 20,
                   .dram_bytes_per_ns = 200,
                   .cooperative = true,
                   .async_copy = true,
                   .clusters = {0, 0, 3, 2, 1}};
  int cooperative_blocks = 6;  // A larger grid is refused.
  bool last_part_only = false;
  Launch last_launch;
  std::vector<Variant> variants;  // Of every launch so far.
};

Emulator& emulator();

using KernelFunction = void (*)(const Launch&);
KernelFunction kernel_for(const Launch&);

}  // namespace gpuwhy::norm
