#pragma once

#include <optional>
#include <unordered_set>

#include "collector/probe/probe_tools.h"
#include "collector/probe/stall_sampler.h"

namespace gpuwhy::collector {

// CUPTI names the samples of a graph's kernels only if it was sampling at that graph's first
// launch. So this samples each first launch, at a rate that costs nothing, and keeps no result.
class GraphPrimer {
 public:
  explicit GraphPrimer(ProbeTools& tools) : tools_(tools) {}

  // As ProbeStrategy's.
  bool active() const;
  bool before_launch(CUcontext context, CUgraphExec graph);
  void after_launch();

  // Lets go of the sampler, unless its graph still runs. True once there is none.
  bool finish(Nanos limit_ns);

  // For a context that goes, there is no later.
  void leave(CUcontext context);

 private:
  void release();

  ProbeTools& tools_;
  std::unordered_set<CUgraphExec> launched_;
  Nanos spent_ns_ = 0;
  Nanos entered_ns_ = 0;
  CUcontext context_ = nullptr;
  Cleanup window_;
  std::optional<StallSampler> sampler_;
};

}  // namespace gpuwhy::collector
