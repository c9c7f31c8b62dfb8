#include <fmt/core.h>

#include <algorithm>

#include "analysis/kernel/architecture.h"
#include "base/short_names.h"
#include "base/text.h"
#include "base/units.h"
#include "rules/program/library_kernels.h"
#include "rules/program_rules.h"

namespace gpuwhy {
namespace {

constexpr double kLeastMatrixShare = 0.1;

// New time over old, in half precision. Tensor cores have 4 to 16 times the peak of the fp32 units,
// and twice that of TF32; real layers then meet the memory's limit first.
constexpr Estimate kOnTensorCores{0.35, 0.1, 0.7};
constexpr Estimate kFromTf32{0.55, 0.4, 0.8};
constexpr Estimate kHalfTheBytes{0.7, 0.5, 0.95};

// A product that takes this long is too small to fill a GPU, whichever units it uses.
constexpr double kSmallestProductNs = 10 * kMicrosecond;

struct Products {
  KernelSet plain, plain_half, tf32, streaming;
};

Products sort_kernels(const LibraryKernels& kernels) {
  const auto products = [&](bool tensor_cores, Precision precision) {
    return kernels.where([&](const KernelTraits& traits, auto&) {
      return traits.role == KernelRole::kMatrix && traits.tensor_cores == tensor_cores &&
             traits.precision == precision;
    });
  };
  return {products(false, Precision::kSingle), products(false, Precision::kHalf),
          products(true, Precision::kSingle), kernels.where([](const KernelTraits& traits, auto&) {
            return traits.role == KernelRole::kStreaming && traits.precision == Precision::kSingle;
          })};
}

Change speed_up(const KernelSet& set, Estimate ratio, double floor_ns) {
  if (set.time_ns <= 0) return {};
  const double fixed = std::min(1.0, floor_ns * static_cast<double>(set.launches) / set.time_ns);
  const auto with_floor = [&](double part) { return fixed + (1 - fixed) * part; };
  return scale_kernels(set.kernels,
                       {with_floor(ratio.value), with_floor(ratio.low), with_floor(ratio.high)});
}

// Large plain products come about as close to either unit's peak, so the peaks tell the gain. The
// casts and a lower clock take some of it back. A thin product gains only by its halved bytes.
Estimate gemm_ratio(const Device& device) {
  const SmArchitecture* sm = sm_architecture(device);
  if (sm == nullptr || sm->tensor_fp16_flops == 0) return kOnTensorCores;
  const double half_rate = contains_any(device.name, {"GeForce"}) ? 2 : 1;  // With fp32 sums.
  const double peaks = half_rate * 2 * sm->fp32_lanes / sm->tensor_fp16_flops;
  return {std::min(1.2 * peaks, 0.6), 0.6 * peaks, std::clamp(4 * peaks, 0.5, 0.9)};
}

Change to_half_precision(const LibraryKernels& kernels, const Device& device) {
  const auto plain = [&](bool convolutions) {
    return kernels.where([&](const KernelTraits& traits, const std::string& name) {
      return traits.role == KernelRole::kMatrix && traits.tensor_cores == false &&
             traits.precision == Precision::kSingle &&
             contains_any(name, {"conv", "cudnn", "implicit", "grad"}) == convolutions;
    });
  };
  // In fp32, fused attention takes three TF32 products for each, and cannot be FlashAttention.
  const KernelSet attention = kernels.where([](auto&, const std::string& name) {
    return contains_any(name, {"fmha_cutlassF_f32", "fmha_cutlassB_f32"});
  });
  return speed_up(attention, {0.2, 0.1, 0.7}, kSmallestProductNs) +
         speed_up(plain(true), kOnTensorCores, kSmallestProductNs) +
         speed_up(plain(false), gemm_ratio(device), kSmallestProductNs);
}

Change halve_bytes(const KernelSet& set) { return speed_up(set, kHalfTheBytes, 3 * kMicrosecond); }

// The busiest GPU. Where the input does not describe it, the library's choice of kernels does.
Device main_device(const ProgramView& program, const LibraryKernels& kernels) {
  const Profile& profile = program.profile;
  Index index = profile.measurements.empty() ? kNone : profile.measurements.front().device;
  if (!program.accounting.devices.empty()) {
    index = std::ranges::max(program.accounting.devices, {}, &DeviceAccount::busy_ns).device;
  }
  Device device = index == kNone ? Device{} : profile.devices[index];
  if (device.compute_major != 0) return device;
  for (const auto& [prefix, major] :
       {std::pair{"volta_", 7}, {"turing_", 7}, {"ampere_", 8}, {"sm80_", 8}}) {
    const auto named = [mark = prefix](auto&, auto& name) { return name.starts_with(mark); };
    if (kernels.where(named).launches > 0) device.compute_major = major;
  }
  return device;
}

std::string time_range(Estimate ns) {
  return format_time(ns.low) + " to " + format_time(ns.high) + " in all";
}

void note_no_tensor_cores(const ProgramView& program, const Device& device, const Products& found,
                          Conclusions& out) {
  const int capability = device.compute_major * 10 + device.compute_minor;
  const bool doubles = capability == 53 || capability == 60 || capability == 62 || capability == 75;
  std::string text = fmt::format(
      "{} has no tensor cores, so half precision {} the {} of convolutions and matrix products{}.",
      device.name.empty() ? "This GPU" : "The " + device.name,
      doubles ? "can at best halve" : "cannot speed up the arithmetic in",
      format_time(found.plain.time_ns + found.plain_half.time_ns),
      doubles ? ", and only where the library also accumulates in fp16" : "");
  if (found.plain_half.time_ns > found.plain.time_ns) {
    text += " This program uses it already: that saves memory, but expect about fp32's speed.";
  } else if (const Estimate saving = program.what_if.saving_ns(halve_bytes(found.streaming));
             saving.value > 0) {
    text += fmt::format(
        " It does halve memory use, and the bytes of the pointwise and normalisation kernels, "
        "which would save {}.",
        time_range(saving));
  } else {
    text += " It does halve memory use and traffic.";
  }
  out.notes.push_back({NoteKind::kRemark, text});
}

void note_tf32(const ProgramView& program, const Products& found, Conclusions& out) {
  const Estimate saving = program.what_if.saving_ns(
      speed_up(found.tf32, kFromTf32, kSmallestProductNs) + halve_bytes(found.streaming));
  if (!is_worth_a_finding(program, saving)) return;
  out.notes.push_back(
      {NoteKind::kRemark,
       fmt::format("The tensors are fp32, yet tensor cores already run {} of the convolutions and "
                   "matrix products, "
                   "in TF32. Half precision would halve the bytes as well, and save {} if the "
                   "model's accuracy allows it.",
                   format_percent(found.tf32.time_ns / (found.tf32.time_ns + found.plain.time_ns)),
                   time_range(saving))});
}

std::string advice(const Device& device, bool already_half, bool in_pytorch) {
  if (already_half) {
    return "Make channel counts and matrix sizes multiples of 8, and keep convolutions in NHWC. If "
           "they are, let the library choose: torch.backends.cudnn.benchmark = True, or "
           "CUDNN_TENSOR_OP_MATH.";
  }
  const bool tf32 = device.compute_major >= 8;
  if (in_pytorch) {
    return fmt::format(
        "Run the forward pass under torch.autocast(\"cuda\", torch.{}.{} Check the model's "
        "accuracy.",
        tf32 ? "bfloat16)" : "float16), with a GradScaler for training",
        tf32 ? " Or keep fp32 tensors and get part of the gain from TF32: "
               "torch.set_float32_matmul_precision(\"high\")."
             : "");
  }
  return fmt::format("{} Check the result's accuracy.",
                     tf32 ? "Allow TF32, with cublasSetMathMode(handle, "
                            "CUBLAS_TF32_TENSOR_OP_MATH), or use fp16 or bf16 inputs."
                          : "Use fp16 inputs (cublasGemmEx, or the framework's mixed precision).");
}

void report(const ProgramView& program, const LibraryKernels& kernels, const Device& device,
            const Products& found, Conclusions& out) {
  const bool already_half = found.plain_half.time_ns > found.plain.time_ns;
  const KernelSet& plain = already_half ? found.plain_half : found.plain;
  Finding finding{.rule = "tensor-cores-unused",
                  .title = "Matrix products and convolutions run without the tensor cores",
                  .change = already_half ? speed_up(plain, kOnTensorCores, kSmallestProductNs)
                                         : to_half_precision(kernels, device)};
  if (!is_worth_a_finding(program, program.what_if.saving_ns(finding.change))) return;

  const Index longest = plain.kernels.front();
  finding.evidence.push_back(fmt::format(
      "They take {} in all, {} of kernel time, in {} on the ordinary cores ({}). The longest "
      "kernel is "
      "{}.",
      format_time(plain.time_ns), format_percent(kernels.share_of(plain)),
      already_half ? "half precision" : "fp32",
      kernels.traits(longest).tensor_cores_measured ? "measured" : "judging by the kernels' names",
      short_name(program.profile.strings[program.profile.kernels[longest].name])));
  if (const auto layer = kernels.main_layer(plain)) {
    finding.evidence.push_back(fmt::format("The largest part is for {}.", *layer));
  }
  if (!already_half) finding.change = finding.change + halve_bytes(found.streaming);
  if (!already_half && kernels.share_of(found.streaming) >= kLeastMatrixShare) {
    finding.evidence.push_back(
        fmt::format("Half precision also halves the bytes of the pointwise and normalisation "
                    "kernels, which take {}.",
                    format_time(found.streaming.time_ns)));
  }
  finding.advice = advice(device, already_half, kernels.ran("at::native"));
  predict(program, finding);
  kernels.locate(plain, finding);
  out.findings.push_back(std::move(finding));
}

}  // namespace

// Only libraries' products are judged: the user's own kernel may be anything but a matrix product.
void tensor_cores_unused(const ProgramView& program, Conclusions& out) {
  const LibraryKernels kernels(program.profile);
  const Products found = sort_kernels(kernels);
  if (kernels.share_of(found.tf32) >= kLeastMatrixShare &&
      found.tf32.time_ns > found.plain.time_ns) {
    note_tf32(program, found, out);
  }
  if (kernels.share_of(found.plain) + kernels.share_of(found.plain_half) < kLeastMatrixShare)
    return;

  const Device device = main_device(program, kernels);
  std::optional<bool> available = has_tensor_cores(device);
  const auto for_maxwell = [](auto&, auto& name) { return name.starts_with("maxwell_"); };
  if (!available && kernels.where(for_maxwell).launches > 0) available = false;
  if (available == true) report(program, kernels, device, found, out);
  if (available == false) note_no_tensor_cores(program, device, found, out);
}

}  // namespace gpuwhy
