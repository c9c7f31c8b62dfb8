#pragma once

#include <optional>
#include <unordered_map>
#include <unordered_set>
#include <vector>

#include "collector/probe/backoff.h"
#include "collector/probe/counter_session.h"
#include "collector/probe/graph_primer.h"
#include "collector/probe/instruction_counter.h"
#include "collector/probe/probe_plan.h"
#include "collector/probe/probe_tools.h"
#include "collector/probe/stall_sampler.h"

namespace gpuwhy::collector {

// --probe auto. Once the program runs steadily, a round of probes looks at its hot kernels, on the
// program's own launches: nothing is run twice. A later phase with other kernels gets its own
// round while the time budget lasts.
//
// Sampling comes first. It lets kernels run as usual, and so shows which of them end by themselves;
// the other instruments would hang on one that waits for a later launch.
class LiveProbe final : public ProbeStrategy {
 public:
  explicit LiveProbe(ProbeTools& tools) : tools_(tools) {}

  bool active() const override { return phase_ != Phase::kWatching || primer_.has_sampler(); }
  bool watches_graphs() const override { return active() || primer_.wants_graphs(); }
  bool before_launch(const Launch& launch) override;
  bool before_graph_launch(CUcontext context, CUgraphExec graph) override;
  void after_launch(bool succeeded) override;
  void tick() override;
  void leave(CUcontext context) override;

 private:
  enum class Phase { kWatching, kSampling, kCounting, kCountingInstructions };

  struct Target {
    Measured measured;
    Nanos usual_ns = 0;
    std::uint64_t site = 0;
    int tries = 0;
    bool done = false;  // With the present phase.
    bool ends_by_itself = false;
    bool miscounted = false;  // Another kernel stood in for it in some pass.
  };

  void begin_round(const ProbePlan& plan);
  bool enter(CUcontext context);
  void advance();
  void release_primer();
  bool start_sampling();
  bool sample(Target& target, std::uint64_t site);
  bool count(Target& target, std::uint64_t site);
  bool count_instructions(Target& target);
  void after_sampling(bool succeeded);
  void after_counting(bool succeeded);
  void after_counting_instructions();
  void keep_on_timeline();
  bool phase_is_done() const;
  void next_phase();
  void end_round();
  bool over_budget() const { return spent_ns_ > tools_.recorder.settings().probe_budget_ns; }
  Nanos stalled_ns() const { return monotonic_ns() - progress_ns_; }

  ProbeTools& tools_;
  GraphPrimer primer_{tools_};
  Nanos spent_ns_ = 0;
  std::unordered_set<KernelKey> tried_;
  std::uint64_t matches_ = 0;
  bool work_waits_ = false;
  Backoff ending_at_launch_, ending_at_tick_, releasing_primer_;

  // The round.
  Phase phase_ = Phase::kWatching;
  ProbePlan plan_;
  CUcontext context_ = nullptr;
  std::unordered_map<KernelKey, Target> targets_;
  std::vector<Target*> order_;  // As the program launches them.
  std::size_t next_ = 0;
  InstructionValues graph_samples_;
  std::unordered_map<CUgraphExec, int> graph_launches_;
  Nanos progress_ns_ = 0;
  Cleanup window_;
  std::optional<StallSampler> sampler_;
  std::optional<CounterSession> counters_;

  // The launch in progress.
  Target* target_ = nullptr;  // Null for a graph.
  Launch launch_;
  Nanos entered_ns_ = 0;
  Cleanup untraced_, counted_;
};

}  // namespace gpuwhy::collector
