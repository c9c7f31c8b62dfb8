#include "analysis/study/study.h"

#include "analysis/timeline/blocking.h"
#include "analysis/timeline/overheads.h"

namespace gpuwhy {

const std::vector<KernelTotal>& Study::kernel_totals() const {
  return kernel_totals_.get([&] { return gpuwhy::kernel_totals(profile); });
}

const std::vector<Nanos>& Study::call_waits_ns() const {
  return call_waits_ns_.get([&] { return gpuwhy::call_waits_ns(profile); });
}

const std::vector<InputWait>& Study::input_waits() const {
  return input_waits_.get([&] { return find_input_waits(profile); });
}

const std::vector<Overhead>& Study::overheads() const {
  return overheads_.get([&] { return all_overheads(profile); });
}

const std::vector<Steps>& Study::steps_by_process() const {
  if (excerpt_ != nullptr) return excerpt_->steps;
  return steps_by_process_.get([&] { return find_steps(profile, overheads()); });
}

const Steps& Study::steps() const {
  return *steps_.get([&] { return &main_steps(profile, steps_by_process()); });
}

const WarmUp& Study::warm_up() const {
  return warm_up_.get([&] { return find_warm_up(profile, steps(), overheads()); });
}

const std::vector<Stall>& Study::stalls() const {
  return stalls_.get([&] { return find_stalls(profile, call_waits_ns()); });
}

const std::vector<Frames>& Study::frames() const {
  return frames_.get([&] {
    constexpr std::size_t kMostProcesses = 64;  // Each takes a pass over all events.
    std::vector<Frames> all;
    const auto add = [&](const Steps& of) {
      if (of.purpose() != Purpose::kFrame || all.size() == kMostProcesses) return;
      if (auto frames = summarise_frames(profile, of, stalls())) all.push_back(std::move(*frames));
    };
    add(steps());
    for (const Steps& each : steps_by_process()) {
      if (&each != &steps()) add(each);
    }
    return all;
  });
}

const Accounting& Study::accounting() const {
  return accounting_.get([&] {
    return account_time({profile, overheads(), input_waits()}, steps_by_process());
  });
}

const Sites& Study::sites() const {
  if (excerpt_ != nullptr) return excerpt_->sites;
  return sites_.get([&] { return find_sites(profile); });
}

const Communication& Study::communication() const {
  return communication_.get([&] { return match_collectives(profile); });
}

const std::vector<RankTime>& Study::rank_times() const {
  return rank_times_.get([&] { return gpuwhy::rank_times(profile, communication()); });
}

const JobLayout& Study::layout() const {
  return layout_.get([&] { return find_layout(profile, communication(), steps_by_process()); });
}

const std::vector<JobStep>& Study::job_steps() const {
  return job_steps_.get([&] {
    return find_job_steps(profile, communication(), rank_times(), steps_by_process(), parts());
  });
}

const WhatIf& Study::what_if() const {
  return what_if_.get([&] {
    std::vector<ThreadSpan> stalls;
    for (Index thread = 0; thread < profile.threads.size(); ++thread) {
      const Steps& own = steps_by_process()[profile.threads[thread].process];
      for (const Span stall : own.first_stalls) stalls.push_back({stall, thread});
    }
    return WhatIf({profile, call_waits_ns(), input_waits(), communication(), stretch_events_,
                   steps().loop(), steps().process, overheads(),
                   stalls.empty() ? Change{} : scale_host(std::move(stalls), exactly(0))},
                  kernel_totals());
  });
}

const Floors& Study::floors() const {
  return floors_.get([&] { return Floors(profile, sites()); });
}

const std::vector<Chain>& Study::chains() const {
  return chains_.get([&] { return find_chains(profile, sites(), steps_by_process()); });
}

const std::vector<ModelPart>& Study::parts() const {
  return parts_.get([&] { return find_parts_of_model(profile, sites(), chains()); });
}

const HostPlaces& Study::host_places() const {
  return host_places_.get([&] { return HostPlaces(profile); });
}

const Ledger& Study::ledger() const {
  return ledger_.get([&] { return ledger_of(StepKind::kSteady); });
}

Ledger Study::ledger_of(const Steps& of, StepKind kind) const {
  return make_ledger(
      {profile, of, what_if(), overheads(), sites(), floors(), chains(), host_places()}, kind);
}

bool Study::in_loop(Index thread, Nanos time_ns) const {
  const auto& loops =
      loops_.get([&] { return loop_times(profile, steps_by_process(), what_if().undisturbed()); });
  return contains(loops[profile.threads[thread].process], time_ns);
}

void Study::for_each_slice(const std::function<void(const Slice&)>& take) const {
  gpuwhy::for_each_slice({profile, overheads(), input_waits()}, take);
}

}  // namespace gpuwhy
