#pragma once

#include <optional>
#include <unordered_set>

#include "collector/probe/probe_tools.h"
#include "collector/probe/stall_sampler.h"

namespace gpuwhy::collector {

// CUPTI names the samples of a graph's kernels only if it was sampling at that graph's first
// launch. So this samples each first launch, and keeps no result. The rate is too low to disturb
// the kernels, so the time counts as the recorder's overhead and not as a probe window.
class GraphPrimer {
 public:
  explicit GraphPrimer(ProbeTools& tools) : tools_(tools) {}

  bool wants_graphs() const;

  // True once for each graph.
  bool is_new(CUgraphExec graph) { return launched_.insert(graph).second; }

  // As ProbeStrategy's, for a new graph.
  bool before_launch(CUcontext context);
  void after_launch();

  // The sampler can go only while its context is idle, so it stays where a graph runs for long.
  bool has_sampler() const { return sampler_.has_value(); }
  void finish(Nanos limit_ns);

  // For a context that goes, there is no later.
  void leave(CUcontext context);

 private:
  void release();
  void charge_time_since(Nanos start_ns);

  ProbeTools& tools_;
  std::unordered_set<CUgraphExec> launched_;
  Nanos spent_ns_ = 0;
  CUcontext context_ = nullptr;
  std::optional<StallSampler> sampler_;
};

}  // namespace gpuwhy::collector
