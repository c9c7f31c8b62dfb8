#pragma once

#include <map>
#include <memory>
#include <mutex>
#include <vector>

#include "collector/core/cleanup.h"
#include "collector/core/recorder.h"
#include "collector/probe/metric_config.h"

namespace gpuwhy::collector {

// Puts each GPU's SM, tensor, DRAM and PCIe activity on the timeline.
class PmSampler {
 public:
  explicit PmSampler(Recorder& recorder) : recorder_(recorder) {}

  // Does nothing unless the user asked for PM sampling.
  void add_device(std::uint32_t device);
  void drain();

  // It cannot run beside stall sampling or counters, so they take turns.
  void pause();
  void resume();

 private:
  class Session {
   public:
    Session(std::uint32_t device, MetricConfig& config, Nanos interval_ns);
    void drain(Recorder& recorder, const std::string& uuid);

   private:
    void clear_image();

    MetricConfig& config_;
    Nanos interval_ns_;
    CUpti_PmSampling_Object* sampler_ = nullptr;
    std::vector<std::uint8_t> image_;
    Cleanup enabled_, started_;
  };

  struct SampledDevice {
    std::string uuid;
    std::unique_ptr<MetricConfig> config;
    std::unique_ptr<Session> session;
    bool failed = false;
  };

  template <class Step>
  void for_each_device(Step step);
  void start(std::uint32_t id, SampledDevice& device);

  Recorder& recorder_;
  std::mutex mutex_;
  std::map<std::uint32_t, SampledDevice> devices_;
  bool paused_ = false;
};

}  // namespace gpuwhy::collector
