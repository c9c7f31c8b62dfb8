#include <fmt/core.h>

#include "base/text.h"
#include "base/units.h"
#include "rules/program/fixes.h"
#include "rules/program/library_kernels.h"
#include "rules/program_rules.h"

namespace gpuwhy {
namespace {

constexpr double kLeastConversionShare = 0.05;

// In channels-last, an input of three channels is still padded, and cuDNN may still choose an NCHW
// kernel for an odd layer.
constexpr Estimate kConversionLeft{0.08, 0, 0.25};

// In NCHW, a block takes one channel's plane, which is too small to fill it in the deep layers.
constexpr Estimate kNormalisationRatio{0.8, 0.6, 1.05};

// PyTorch's own sums, which bf16 gets, give a whole channel to one block. Its pooling goes backward
// by searching each element's windows.
constexpr Estimate kChannelSumsRatio{0.35, 0.2, 0.9};
constexpr Estimate kPoolingBackwardRatio{0.55, 0.4, 1};

bool sums_by_channel(const std::string& name) {
  return contains_any(name, {"batch_norm_collect_statistics_kernel", "batch_norm_backward_kernel"});
}

bool normalises_in_nchw(const KernelTraits& traits, const std::string& name) {
  return traits.role == KernelRole::kStreaming && traits.precision == Precision::kHalf &&
         contains_any(name, {"batch_norm_transform", "batch_norm_collect", "batch_norm_backward",
                             "bn_fw_", "bn_bw_"}) &&
         !contains_any(name, {"channels_last", "NHWC", "nhwc"});
}

Change faster_in_nhwc(const LibraryKernels& kernels) {
  const auto norms = [&](bool sums) {
    return kernels.where([&](const KernelTraits& traits, const std::string& name) {
      return normalises_in_nchw(traits, name) && sums_by_channel(name) == sums;
    });
  };
  const KernelSet pooling = kernels.where([](auto&, const std::string& name) {
    return contains_any(name, {"max_pool_backward_nchw"});
  });
  return scale_kernels(norms(false).kernels, kNormalisationRatio) +
         scale_kernels(norms(true).kernels, kChannelSumsRatio) +
         scale_kernels(pooling.kernels, kPoolingBackwardRatio);
}

const char* advice(const LibraryKernels& kernels) {
  if (kernels.ran("tensorflow::") || kernels.ran("Eigen::")) {
    return "Keep tensors in NHWC from end to end: data_format=\"channels_last\" on every layer.";
  }
  if (kernels.ran("at::native")) {
    return "model.to(memory_format=torch.channels_last), and the same on each input "
           "(channels_last_3d for volumes).";
  }
  return "Keep tensors in NHWC from end to end. In PyTorch: .to(memory_format=torch.channels_last) "
         "on the model and its input. In cuDNN: CUDNN_TENSOR_NHWC.";
}

}  // namespace

// Tensor cores convolve in NHWC. Given NCHW, cuDNN transposes the input and the weights before each
// convolution, and the result after it.
void layout_conversion(const ProgramView& program, Conclusions& out) {
  const LibraryKernels kernels(program.profile);
  const auto in_role = [&](KernelRole role) {
    return kernels.where([&](auto& traits, auto&) { return traits.role == role; });
  };
  const KernelSet conversions = in_role(KernelRole::kLayoutConversion);
  if (kernels.share_of(conversions) < kLeastConversionShare) return;

  Finding finding{.rule = "layout-conversion",
                  .title = "Tensors are converted between NCHW and NHWC around the convolutions",
                  .advice = advice(kernels)};
  const KernelSet norms = kernels.where(normalises_in_nchw);
  finding.change = has_timeline(program.profile)
                       ? remove_work(kernels.work_of(conversions), kConversionLeft)
                       : scale_kernels(conversions.kernels, kConversionLeft);
  finding.change = finding.change + faster_in_nhwc(kernels);
  if (!predict(program, finding)) return;

  finding.evidence.push_back(
      fmt::format("{} launches only reorder data, and take {} in all: {} of kernel time.",
                  format_count(conversions.launches), format_time(conversions.time_ns),
                  format_percent(kernels.share_of(conversions))));
  if (const KernelSet products = in_role(KernelRole::kMatrix); products.launches > 0) {
    finding.evidence.back() += fmt::format(
        " The convolutions and matrix products themselves take {}.", format_time(products.time_ns));
  }
  if (const auto layer = kernels.main_layer(conversions)) {
    finding.evidence.push_back(fmt::format("The largest part is for {}.", *layer));
  }
  if (kernels.share_of(norms) >= kLeastConversionShare) {
    finding.evidence.push_back(
        fmt::format("Batch normalisation takes {} in its NCHW kernels. Its NHWC kernels are "
                    "usually faster too.",
                    format_time(norms.time_ns)));
  }
  kernels.locate(conversions, finding);
  out.findings.push_back(std::move(finding));
}

}  // namespace gpuwhy
