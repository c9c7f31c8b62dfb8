#pragma once

#include <map>
#include <string>
#include <vector>

#include "base/clock.h"
#include "collector/core/cleanup.h"
#include "collector/cuda/api.h"
#include "collector/probe/instruction_values.h"

namespace gpuwhy::collector {

// Samples where warps stall. Kernels run as usual and are not serialised. It must not exist beside
// a counter session or PM sampling.
class StallSampler {
 public:
  // The rate is as high as the longest launch to be sampled allows.
  StallSampler(CUcontext context, Nanos longest_launch_ns);
  StallSampler(const StallSampler&) = delete;

  void start();
  bool started() const { return started_; }

  // Once the sampled work has ended.
  InstructionValues stop();

 private:
  // CUPTI fills these in.
  struct Buffer {
    void allocate(std::size_t reasons);

    CUpti_PCSamplingData data{};
    std::vector<CUpti_PCSamplingPCData> instructions;
    std::vector<CUpti_PCSamplingStallReason> stalls;
  };

  std::vector<std::uint32_t> look_up_reasons();

  CUcontext context_;
  Cleanup claim_;
  std::map<std::uint32_t, std::string> reasons_;
  Buffer staging_, delivered_;
  bool started_ = false;
  Cleanup enabled_;
};

}  // namespace gpuwhy::collector
