#include <fmt/format.h>

#include <set>

#include "base/median.h"
#include "base/units.h"
#include "catalog/ranges.h"
#include "rules/program/copies.h"
#include "rules/program/fixes.h"
#include "rules/program_rules.h"

namespace gpuwhy {
namespace {

class RangesWithRole {
 public:
  RangesWithRole(const Profile& profile, RangeRole role) {
    for (const Range& range : profile.ranges) {
      if (range.role == role) by_thread_[range.thread].push_back(&range);
    }
  }

  bool empty() const { return by_thread_.empty(); }

  const Range* around(const Call& call) const {
    const auto own = by_thread_.find(call.thread);
    if (own == by_thread_.end()) return nullptr;
    const Nanos middle_ns = call.start_ns + call.duration_ns() / 2;
    const auto after = std::ranges::upper_bound(own->second, middle_ns, {}, &Range::start_ns);
    return after != own->second.begin() && after[-1]->end_ns >= middle_ns ? after[-1] : nullptr;
  }

 private:
  std::map<Index, std::vector<const Range*>> by_thread_;
};

// Copies of whole arrays leave the runtime's code to run from cold caches, as its launches show.
Change keep_caches_warm(const Profile& profile, const std::set<const Range*>& mappings) {
  std::vector<Nanos> launches_ns;
  for (const Call& call : profile.calls) {
    if (call.kind == CallKind::kLaunch) launches_ns.push_back(call.duration_ns());
  }
  const double ratio = fitted::kWarmLaunchNs / std::max(median_of(launches_ns), 1.0);
  if (ratio >= 1) return {};
  std::vector<ThreadSpan> cold;
  cold.reserve(mappings.size());
  for (const Range* range : mappings)
    cold.push_back({{range->start_ns, range->end_ns + kMillisecond}, range->thread});
  return scale_host(std::move(cold), {ratio, ratio / 2, 1});
}

}  // namespace

// With no data region around its loop, each OpenACC construct fetches its arrays and returns them.
void directive_transfers(const Study& study, Conclusions& out) {
  constexpr std::size_t kMostNamed = 4;
  const Profile& profile = study.profile;
  const RangesWithRole transfers(profile, RangeRole::kDirectiveTransfer);
  if (transfers.empty()) return;
  const auto array_of = [&](Index work) {
    const Index call = profile.work[work].call;
    const Range* const range = call == kNone ? nullptr : transfers.around(profile.calls[call]);
    return range == nullptr ? "" : transferred_array(profile.strings[range->name]);
  };
  Copies copies;
  std::set<std::string_view> arrays;
  bool returns = false;
  for (Index i = 0; i < profile.work.size(); ++i) {
    if (array_of(i).empty() || !profile.calls[profile.work[i].call].same_data) continue;
    copies.add(profile, i);
    if (arrays.size() < kMostNamed) arrays.insert(array_of(i));
    returns |= profile.work[i].direction == CopyDirection::kDeviceToHost;
  }
  if (copies.work.size() < 3) return;

  // The room for them on the GPU is made and given up each time too.
  const RangesWithRole mappings(profile, RangeRole::kDirectiveData);
  std::set<const Range*> needless;
  for (const Index i : copies.work)
    needless.insert(mappings.around(profile.calls[profile.work[i].call]));
  needless.erase(nullptr);
  std::vector<Index> allocations;
  for (Index i = 0; i < profile.calls.size(); ++i) {
    const Call& call = profile.calls[i];
    if ((call.kind == CallKind::kAllocate || call.kind == CallKind::kFree) &&
        needless.contains(mappings.around(call)))
      allocations.push_back(i);
  }
  Finding finding{
      .rule = "repeated-transfer",
      .location = line_launching(profile, copies.work),
      .title = returns ? "OpenACC moves the same data to the GPU and back in every iteration"
                       : "OpenACC uploads the same data in every iteration",
      .evidence = {fmt::format("It copies {} {}, {} in all. In the iterations that were compared, "
                               "the host changed no byte in between.",
                               fmt::join(arrays, ", "), how_often(study, copies.work.size()),
                               format_bytes(copies.bytes))},
      .advice =
          "Put a data region around the loop, as in #pragma acc data copy(...). Inside it, use "
          "update self only where the host reads an array, and update device only where it has "
          "written one.",
      .example = profile.work[copies.work[copies.work.size() / 2]],
      .change = remove_work(copies.work, {0, 0, 0.05}) + scale_calls(allocations, {0.05, 0, 0.5}) +
                keep_caches_warm(profile, needless)};
  if (predict(study, finding)) out.findings.push_back(std::move(finding));
}

}  // namespace gpuwhy
