#include "rules/kernel/remarks.h"

#include <fmt/core.h>

#include <algorithm>
#include <cmath>

#include "base/units.h"
#include "model/hardware.h"
#include "rules/kernel/lanes.h"

namespace gpuwhy {
namespace {

using Remarks = std::vector<KernelRemark>;
using Faults = std::vector<KernelFault>;

constexpr double kVaryingLaunches = 1.5;

bool has_fault(const Faults& faults, std::string_view rule) {
  return std::ranges::find(faults, rule, &KernelFault::rule) != faults.end();
}

void fine(Remarks& out, const char* section, std::string text, bool in_diagnosis = false) {
  out.push_back({{NoteKind::kFine, std::move(text)}, section, in_diagnosis});
}

void remark(Remarks& out, const char* section, std::string text, bool in_diagnosis = false) {
  out.push_back({{NoteKind::kRemark, std::move(text)}, section, in_diagnosis});
}

std::string main_stall_sentence(const KernelView& kernel) {
  for (const auto& [reason, share] : kernel.states.largest_first()) {
    if (reason != "selected" && reason != "not_selected")
      return " " + state_sentence(kernel, reason);
  }
  return "";
}

std::string size_sentence(const KernelView& kernel) {
  const auto duration = kernel.duration_ns();
  const auto waves = kernel.occupancy.waves;
  if (!duration || *duration > 3 * kShortLaunchNs || waves.value_or(HUGE_VAL) > 2) return "";
  return fmt::format(
      " The work is small for this GPU: {} block{} on {} SMs, done in {}, much of it spent "
      "starting and finishing. More work in each launch would use the GPU better.",
      format_count(kernel.blocks()), kernel.blocks() == 1 ? "" : "s", kernel.device.sm_count,
      format_time(*duration));
}

void about_hit_rates(const KernelView& kernel, Remarks& out) {
  const std::pair<const char*, std::optional<double>> rates[] = {
      {"L1 hit rate", kernel.traffic.l1_hit_rate},
      {"L2 hit rate", kernel.traffic.l2_hit_rate},
      {"L2 hit rate for reads", kernel.share_of({"lts__t_sector_op_read_hit_rate.pct"})},
      {"L2 hit rate for writes", kernel.share_of({"lts__t_sector_op_write_hit_rate.pct"})}};
  for (const auto& [name, rate] : rates) {
    if (rate.value_or(0) < 1.00005) continue;
    fine(out, "memory",
         fmt::format("The {} of {:.2f}% is an artefact of measuring in several passes: hits and "
                     "accesses are "
                     "counted in different runs of the kernel, which differ a little. Read it as "
                     "about 100%.",
                     name, *rate * 100),
         !std::string_view(name).ends_with('s'));
    return;
  }
}

void about_memory(const KernelView& kernel, const Faults& faults, Remarks& out) {
  const MemoryTraffic& traffic = kernel.traffic;
  if (traffic.global.efficiency().value_or(1) < 0.7 && faults.empty() && kernel.light.busiest) {
    fine(out, "memory",
         fmt::format("Global accesses are only {} efficient, but coalescing them would save "
                     "little: caches absorb "
                     "the excess, and the busiest part, {}, would have as much to do.",
                     format_percent(*traffic.global.efficiency()),
                     part_name(*kernel.light.busiest)));
  }
  const auto conflicts = kernel.metric("l1tex__data_bank_conflicts_pipe_lsu_mem_shared.sum");
  if (ratio_of(conflicts, traffic.shared.actual) > 0.01 && !traffic.shared.estimated &&
      traffic.shared.efficiency() > 0.99) {
    fine(out, "memory",
         fmt::format("The hardware counts {} bank conflicts, but no access takes more wavefronts "
                     "than it needs: "
                     "that counter also counts turns lost to other traffic in L1.",
                     format_count(*conflicts)));
  }
}

void about_warps(const KernelView& kernel, const Faults& faults, Remarks& out) {
  const auto on_tensor = kernel.blame_on(kernel.code.of_class(OpClass::kTensor), {"wait"});
  if (on_tensor > 0.1 && !has_fault(faults, "dependency-chain")) {
    const bool full = kernel.light.busy(GpuPart::kTensor) >= kBusyPart;
    fine(out, "warp_states",
         fmt::format("Stall Wait on the tensor instructions is {} of warp time. It is a "
                     "fixed-latency dependency "
                     "within the warp, not contention between threads{}.",
                     format_percent(*on_tensor),
                     full ? ", and costs little while the tensor pipe is this busy" : ""),
         full);
  }
  const auto on_mbarrier = kernel.blame_on(
      [&](Index i) { return kernel.code[i].opcode == "SYNCS"; }, {"long_scoreboard"});
  if (on_mbarrier > 0.1) {
    remark(out, "warp_states",
           fmt::format("{} of warp time is spent on mbarriers, which counts as long_scoreboard: "
                       "warps that compute "
                       "wait for their tiles, and warps that load wait for room.",
                       format_percent(*on_mbarrier)));
  }
  if (const auto sentence = branch_efficiency_sentence(kernel)) {
    remark(out, "branches",
           fmt::format("Only {:.1f} of 32 threads work. {}", *working_threads(kernel), *sentence));
  }
  if (kernel.occupancy.theoretical.value_or(1) < 0.5 && kernel.light.saturated()) {
    fine(out, "occupancy",
         "Low occupancy does no harm here: these few warps keep the hardware busy.");
  }
}

void about_code(const KernelView& kernel, const Faults& faults, Remarks& out) {
  const KernelCode& code = kernel.code;
  if (!code.has_opcodes) return;
  if (is_spin_wait(kernel, code)) {
    remark(out, "", "It spins on a clock or a flag, so its time is that of what it waits for.",
           true);
  }
  const auto share = [&](OpClass op_class) { return code.executed_share(code.of_class(op_class)); };
  const auto count = [&](OpClass op_class) {
    return std::ranges::count(code.points, op_class, &CodePoint::op_class);
  };
  const bool guessed = code.counts == CountSource::kGuessed;
  const SmArchitecture* sm = sm_architecture(kernel.device);
  // A loop of multiply-adds that is fed from memory is what a matrix product looks like.
  const double multiply_adds = code.executed_share([&](Index i) {
    return code[i].loop_depth > 0 && (code[i].opcode == "FFMA" || code[i].opcode == "HFMA2");
  });
  const double operands = code.executed_share(
      [&](Index i) { return code[i].loop_depth > 0 && code[i].opcode == "LDS"; });
  if (count(OpClass::kTensor) == 0 && multiply_adds > 0.25 && operands > 0.02 &&
      kernel.light.busy(GpuPart::kDram) < kBusyPart && sm != nullptr && sm->tensor_fp16_flops > 0) {
    remark(out, "instruction_mix",
           fmt::format("It has no tensor instructions, and {} of its instructions are "
                       "multiply-adds on shared tiles. "
                       "If that is a matrix product or a convolution, tensor cores do it up to {} "
                       "times as fast in half precision.",
                       format_percent(multiply_adds), sm->tensor_fp16_flops / (2 * sm->fp32_lanes)),
           kernel.library.empty());
  }
  if (guessed && count(OpClass::kLocal) > 0 && !has_fault(faults, "register-spill")) {
    remark(out, "instruction_mix",
           fmt::format("The code has {} accesses to local memory (spills, or a thread's own "
                       "arrays). What they cost was not measured.",
                       count(OpClass::kLocal)),
           kernel.library.empty() && share(OpClass::kLocal) > 0.1);
  }
  if (share(OpClass::kFp64) > 0.05 && !has_fault(faults, "slow-pipe")) {
    remark(out, "instruction_mix",
           fmt::format("{} of its instructions are fp64.", format_percent(share(OpClass::kFp64))),
           guessed && kernel.library.empty());
  }
}

void about_the_input(const KernelView& kernel, const Faults& faults, Remarks& out) {
  const auto lacks = [&](std::string text, bool in_diagnosis) {
    out.push_back({{NoteKind::kUnknown, std::move(text)}, "", in_diagnosis});
  };
  if (!kernel.library.empty()) {
    remark(out, "",
           fmt::format(
               "This kernel comes from {}: you choose its shapes, types and layouts, not its code.",
               kernel.library));
  } else if (kernel.code.size() > 0 && !kernel.code.has_lines) {
    lacks("Source lines are missing: compile with -lineinfo, which does not slow the code.", false);
  }
  if (faults.empty() && kernel.library.empty() && may_be_needless(kernel))
    lacks(
        "Its memory counters are missing, so most causes cannot be told. ncu --set full has them.",
        true);
  if (kernel.code.size() > 0 && !kernel.code.has_operands) {
    lacks(
        "The text of the instructions is missing: put nvdisasm on PATH, from the CUDA toolkit or "
        "pip's nvidia-cuda-nvdisasm.",
        false);
  }
  if (kernel.method == MeasurementMethod::kPassPerLaunch &&
      kernel.launches.spread > kVaryingLaunches) {
    lacks(fmt::format("Launches of this kernel differ by {:.1f} times in length, and the counters "
                      "are those of a usual one. --probe all measures a single launch.",
                      kernel.launches.spread),
          false);
  }
}

}  // namespace

bool may_be_needless(const KernelView& kernel) {
  const auto part = kernel.light.busiest;
  return part && serves_memory(*part) && part != GpuPart::kDram && !kernel.traffic.global.actual;
}

std::string kernel_verdict(const KernelView& kernel, bool at_limit, bool waits_for_latency) {
  const SpeedOfLight& light = kernel.light;
  if (!light.bound) return "What bounds it is not known without counters or stall samples.";
  const std::string bound = bound_name(*light.bound);
  if (!light.peak) {
    return fmt::format("Probably {} bound, judged from warp states alone.{}", bound,
                       main_stall_sentence(kernel));
  }
  if (light.bound == KernelBound::kLatency) {
    return fmt::format("Latency bound: no part of the GPU is above {} of its peak.{}{}",
                       format_percent(std::max(*light.peak, light.busy(GpuPart::kL2).value_or(0))),
                       main_stall_sentence(kernel), size_sentence(kernel));
  }
  const bool named = light.busiest && light.busy(*light.busiest) >= *light.peak - kAsBusy;
  const std::string load =
      fmt::format("{} at {} of its peak", named ? part_name(*light.busiest) : "the busiest part",
                  format_percent(named ? *light.busy(*light.busiest) : *light.peak));
  if (waits_for_latency) return fmt::format("Held back by latency, with {}.", load);
  if (!at_limit) {
    return fmt::format(
        "{} bound, with {}.{}", capitalised(bound), load,
        may_be_needless(kernel)
            ? " Whether all that traffic is needed takes the memory counters to tell."
            : "");
  }
  return fmt::format(
      "At its limit: {} bound, with {}. Only less work, or narrower types, would make it much "
      "faster.",
      bound, load);
}

std::vector<KernelRemark> kernel_remarks(const KernelView& kernel, const Faults& faults) {
  Remarks out;
  about_hit_rates(kernel, out);
  about_memory(kernel, faults, out);
  about_warps(kernel, faults, out);
  about_code(kernel, faults, out);
  about_the_input(kernel, faults, out);
  return out;
}

}  // namespace gpuwhy
