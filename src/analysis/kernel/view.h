// One kernel with every section worked out. Any part can be missing from the input.
#pragma once

#include "analysis/kernel/blame.h"
#include "analysis/kernel/occupancy.h"
#include "analysis/kernel/roofline.h"

namespace gpuwhy {

struct KernelView : KernelData {
  std::string_view library;  // Empty for the user's own code.
  KernelCode code;
  std::vector<StallLink> stall_links;
  WarpStates states;
  SchedulerLoad scheduler;
  LaneUse lanes;
  SpeedOfLight light;
  MemoryTraffic traffic;
  Occupancy occupancy;
  std::optional<std::vector<KernelFlops>> flops;
  std::optional<KernelRoofline> roofline;

  // Whether there are enough samples to say which instructions cause the stalls.
  bool can_blame() const;

  // The share of all warp time that is in these states because of each instruction. No states
  // stands for all of them.
  std::vector<double> blame(Names reasons = {}) const;

  // Its sum, each instruction counting by `part`, from 0 to 1. Null unless can_blame().
  std::optional<double> blame_on(const std::function<double(Index)>& part,
                                 Names reasons = {}) const;
};

// The profile must outlive the view.
KernelView kernel_view(const Profile& profile, Index kernel, const KernelLaunches& launches);

}  // namespace gpuwhy
