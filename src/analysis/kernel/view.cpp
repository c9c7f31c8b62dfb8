#include "analysis/kernel/view.h"

#include <algorithm>

#include "analysis/kernel/origin.h"

namespace gpuwhy {

// With fewer, a share of a half is off by more than seven points one time in three.
constexpr double kEnoughSamples = 50;

bool KernelView::can_blame() const { return states.samples >= kEnoughSamples; }

std::vector<double> KernelView::blame(Names reasons) const {
  // Counters give each state's size more exactly than samples, which then only divide it up.
  std::map<std::string_view, double> samples;
  for (const StallLink& link : stall_links) samples[link.reason] += link.samples;
  std::vector<double> shares(code.size());
  for (const StallLink& link : stall_links) {
    if (reasons.size() > 0 && std::ranges::count(reasons, link.reason) == 0) continue;
    shares[link.cause] += states.share({link.reason}) * link.samples / samples[link.reason];
  }
  return shares;
}

std::optional<double> KernelView::blame_on(const std::function<double(Index)>& part,
                                           Names reasons) const {
  if (!can_blame()) return std::nullopt;
  const std::vector<double> shares = blame(reasons);
  double sum = 0;
  for (Index i = 0; i < shares.size(); ++i) sum += shares[i] > 0 ? shares[i] * part(i) : 0;
  return sum;
}

KernelView kernel_view(const Profile& profile, Index kernel, const KernelLaunches& launches) {
  KernelView view{kernel_data(profile, kernel, launches)};
  view.library = kernel_library(view);
  view.code = kernel_code(view);
  view.stall_links = trace_stalls(view, view.code);
  view.states = warp_states(view);
  view.scheduler = scheduler_load(view, view.code);
  view.lanes = lane_use(view, view.code);
  view.light = speed_of_light(view, view.states);
  view.traffic = memory_traffic(view, view.code);
  view.occupancy = kernel_occupancy(view);
  view.flops = kernel_flops(view, view.code);
  if (view.flops) view.roofline = kernel_roofline(view, *view.flops, view.traffic, view.light);
  return view;
}

}  // namespace gpuwhy
