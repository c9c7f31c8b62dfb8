#pragma once

#include <memory>
#include <optional>
#include <unordered_set>
#include <vector>

#include "collector/probe/checkpoint.h"
#include "collector/probe/launch.h"
#include "collector/probe/probe_tools.h"
#include "collector/probe/stall_sampler.h"

namespace gpuwhy::collector {

// --probe all. Memory is saved before each chosen launch, which then runs as the program made it
// and so shows that it ends by itself. Later it is run again from that memory for each instrument.
//
// Switching instruments and passes costs 0.8 s in all, so launches are gathered and replayed
// together, for as long as the memory and code that they use stay as they are.
class ReplayProbe final : public ProbeStrategy {
 public:
  explicit ReplayProbe(ProbeTools& tools) : tools_(tools) {}

  bool active() const override;
  bool before_launch(const Launch& launch) override;
  bool before_graph_launch(CUcontext context, CUgraphExec graph) override;
  void after_launch(bool succeeded) override;
  void before_change() override;
  void leave(CUcontext context) override;

 private:
  struct Item {
    SavedLaunch launch;
    std::unique_ptr<Checkpoint> memory;
    Measured measured;
    Nanos duration_ns = 0;
  };

  bool chooses(const Launch& launch);
  bool batch_is_full() const;
  bool quiesce(CUcontext context);
  void after_kernel(bool succeeded);
  void after_graph();
  void replay_batch();
  void run_again(Item& item);
  void sample_stalls();
  void read_counters();
  void count_instructions();

  ProbeTools& tools_;
  std::unordered_set<KernelKey> seen_;
  std::uint64_t matches_ = 0, chosen_ = 0;

  CUcontext context_ = nullptr;
  std::vector<Item> batch_;
  std::size_t free_bytes_before_ = 0;
  Nanos batch_start_ns_ = 0;

  std::optional<Item> current_;
  std::unordered_set<CUgraphExec> graphs_;
  CUcontext graph_context_ = nullptr;
  std::optional<StallSampler> graph_sampler_;
  std::vector<Item> abandoned_;  // Their memory can be freed only once the GPU is idle.
  Nanos launched_ns_ = 0;
  Cleanup window_;
};

}  // namespace gpuwhy::collector
