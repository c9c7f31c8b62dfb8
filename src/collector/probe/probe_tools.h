#pragma once

#include <atomic>
#include <map>
#include <memory>
#include <set>

#include "collector/core/cleanup.h"
#include "collector/core/recorder.h"
#include "collector/cuda/flush_gate.h"
#include "collector/cuda/idle_waiter.h"
#include "collector/probe/instruction_counter.h"
#include "collector/probe/kernel_filter.h"
#include "collector/probe/last_probed.h"
#include "collector/probe/measurement_log.h"
#include "collector/probe/metric_config.h"
#include "collector/probe/pm_sampler.h"

namespace gpuwhy::collector {

// A launch queue can hold seconds of work. Waiting for it costs nothing, as the GPU is busy.
constexpr Nanos kLongestDrainNs = 3 * kSecond;

// How many times longer a kernel can take while its instructions are counted.
constexpr Nanos kCountingSlowdown = 100;

std::uint32_t device_of(CUcontext context);

// For this thread, while the result lives.
[[nodiscard]] Cleanup make_current(CUcontext context);

enum class Instrument { kStallSampling, kCounters, kInstructionCounts, kReplay };

// What both ways of probing work with. Members without a lock of their own are used under the
// prober's.
class ProbeTools {
 public:
  ProbeTools(Recorder& owner, FlushGate& gate);

  // Runs a step that uses an instrument, unless that has failed before. A failure is reported once.
  template <class Step>
  bool with(Instrument instrument, Step&& step) {
    if (!works(instrument)) return false;
    try {
      step();
      note_use(instrument);
      return true;
    } catch (const CudaError& error) {
      fail(instrument, error);
      return false;
    }
  }
  bool works(Instrument instrument) const { return !broken_.contains(instrument); }
  bool any_works() const;

  // Whether a launch made now lies in the part of the program that the user asked about.
  bool in_scope();

  // Waits until the context has no work, and no other thread is in a call that could give it some.
  bool quiesce(CUcontext context, Nanos limit_ns);

  // Marks the time as disturbed, and gives the probes their turn at the hardware.
  [[nodiscard]] Cleanup open_window();

  // Kernel tracing patches every kernel: a warp then runs eight more instructions, which counters
  // would include. A kernel launched while the result lives leaves no record.
  [[nodiscard]] Cleanup suspend_tracing();

  // A graph's samples tell functions apart, but not their launches.
  void log_graph_samples(const InstructionValues& samples, std::uint32_t device);

  InstructionCounter& instruction_counter(std::uint32_t device) {
    return instruction_counters_.try_emplace(device, device).first->second;
  }
  MetricConfig& metric_config(std::uint32_t device);
  void fill_metrics(Measured& measured, const std::vector<double>& values);

  Recorder& recorder;
  FlushGate& flush_gate;
  KernelCensus census;
  CodeStore code;
  MeasurementLog log{recorder, census, code};
  PmSampler pm_sampler{recorder};
  KernelFilter filter;
  IdleWaiter waiter;
  LastProbed last_probed;
  std::atomic<int> calls_in_flight = 0;
  int stream_captures = 0;

 private:
  void note_use(Instrument instrument);
  void fail(Instrument instrument, const CudaError& error);

  int open_windows_ = 0;
  std::set<Instrument> used_, broken_;
  std::map<std::uint32_t, std::unique_ptr<MetricConfig>> configs_;
  std::map<std::uint32_t, InstructionCounter> instruction_counters_;
};

// One way of probing. The prober calls it under its lock, which it holds from a before_ function
// that returned true to the matching after_launch.
class ProbeStrategy {
 public:
  virtual ~ProbeStrategy() = default;

  // Whether the launch callbacks are needed now, and whether those of graphs are.
  virtual bool active() const = 0;
  virtual bool watches_graphs() const { return active(); }

  virtual bool before_launch(const Launch& launch) = 0;
  virtual bool before_graph_launch(CUcontext context, CUgraphExec graph) = 0;
  virtual void after_launch(bool succeeded) = 0;

  // The program is about to free memory or code, to capture a graph, or to end.
  virtual void before_change() {}

  // On the writer thread, several times a second.
  virtual void tick() {}

  // Lets go of a context that is going away; of all, for null.
  virtual void leave(CUcontext context) = 0;
};

}  // namespace gpuwhy::collector
