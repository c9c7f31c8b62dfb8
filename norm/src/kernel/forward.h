// The arithmetic of the forward pass.
#pragma once

#include "kernel/join.h"

namespace gpuwhy::norm {

// Backward repeats this to find where the ReLU cut, so it must round the same way in both.
NORM_DEVICE float normalised(float centred, float scale, float bias) {
  return fmaf(centred, scale, bias);
}

template <Type kType, bool kWhole>
class ForwardPass {
 public:
  using Tile = norm::Tile<kType, kWhole>;
  static constexpr int kCount = Values<kType>::kCount;
  static constexpr int kRows = kBatchVectors;
  static constexpr int kRegisterBatches = kWhole ? kForwardRegisterBatches : 0;
  static constexpr bool kMoments = true;

  // One block of each tile `reports`: it writes what is kept for each channel.
  NORM_DEVICE ForwardPass(const Launch& launch, const Tile& tile, bool reports)
      : layer_(launch.layer), call_(launch.forward), tile_(tile), reports_(reports) {
    if (!tile.owns_channel) return;
    weight_.load(layer_.weight, layer_.parameter_type, tile.channel);
    bias_.load(layer_.bias, layer_.parameter_type, tile.channel);
    if (reports || !layer_.training) {
      running_mean_.load(call_.running_mean, layer_.parameter_type, tile.channel);
      running_variance_.load(call_.running_variance, layer_.parameter_type, tile.channel);
    }
  }

  NORM_DEVICE bool sums_with_side() const { return false; }
  NORM_DEVICE bool writes_with_side() const { return call_.residual; }

  NORM_DEVICE void fetch(uint4* slot, int batch, bool last_use) const {
    tile_.template fetch<kRows>(slot, layer_.input, batch, last_use);
  }
  NORM_DEVICE void fetch_again(uint4* slot, int batch) const {
    fetch(slot, batch, tile_.evicts_rereads());
  }
  NORM_DEVICE void fetch_side(uint4* slot, int batch) const {
    tile_.template fetch<kRows>(slot, call_.residual, batch, true);
  }
  NORM_DEVICE void prefetch_next_wave() const {
    tile_.prefetch_next_wave(layer_.input, layer_.channels, kPrefetchedBatches * kRows);
  }

  NORM_DEVICE void prepare() {
    NORM_UNROLL
    for (int i = 0; i < kCount; ++i) centre_.at[i] = sum_.at[i] = squares_.at[i] = 0;
  }

  // Welford's method, a stretch of rows at a time: deviations from an estimate of the mean are
  // summed, and the estimate is moved after each stretch. That takes no division for each value.
  NORM_DEVICE void sum(const uint4* slot, const uint4* /*side*/, int batch) {
    constexpr int kStretchBatches = 16;
    uint4 vectors[kRows];
    NORM_UNROLL
    for (int row = 0; row < kRows; ++row) vectors[row] = slot[row * kThreads];
    if (batch % kStretchBatches == 0) {
      if (batch == 0) {
        centre_ = Values<kType>::of(vectors[0]);
      } else {
        move_centre(least(batch * kRows, tile_.rows));
      }
    }
    NORM_UNROLL
    for (int row = 0; row < kRows; ++row) {
      if (batch * kRows + row >= tile_.rows) break;
      const auto x = Values<kType>::of(vectors[row]);
      NORM_UNROLL
      for (int i = 0; i < kCount; ++i) {
        const float deviation = x.at[i] - centre_.at[i];
        sum_.at[i] += deviation;
        squares_.at[i] = fmaf(deviation, deviation, squares_.at[i]);
      }
    }
  }

  NORM_DEVICE void thread_pairs(float2 (&pairs)[kCount]) const {
    const float share = gpu::divide(1, static_cast<float>(tile_.rows));
    NORM_UNROLL
    for (int i = 0; i < kCount; ++i) {
      const float shift = sum_.at[i] * share;
      pairs[i] = {centre_.at[i] + shift, fmaf(-shift, sum_.at[i], squares_.at[i])};
    }
  }

  NORM_DEVICE void conclude(float2 total) {
    const Type type = layer_.parameter_type;
    const float rows = static_cast<float>(layer_.rows);
    const float mean = layer_.training ? total.x : running_mean_.value(type);
    const float variance =
        layer_.training ? gpu::divide(total.y, rows) : running_variance_.value(type);
    const float inverse_std = gpu::inverse_root(variance + call_.epsilon);
    const float weight = layer_.weight ? weight_.value(type) : 1;
    broadcast(tile_, {mean, weight * inverse_std, bias_.value(type), 0}, coefficients_);

    if (!reports_ || !tile_.owns_channel) return;
    if (layer_.mean) layer_.mean[tile_.channel] = mean;
    if (layer_.inverse_std) layer_.inverse_std[tile_.channel] = inverse_std;
    if (!layer_.training) return;
    const float keep = 1 - call_.momentum;
    const float unbiased = gpu::divide(total.y, rows - 1);
    Parameter::store(call_.running_mean, type, tile_.channel,
                     keep * running_mean_.value(type) + call_.momentum * mean);
    Parameter::store(call_.running_variance, type, tile_.channel,
                     keep * running_variance_.value(type) + call_.momentum * unbiased);
    if (call_.batches_seen && tile_.channel == 0) gpu::add_one(call_.batches_seen);
  }

  NORM_DEVICE void write(uint4* slot, const uint4* side, int batch) const {
    uint4 vectors[kRows];
    NORM_UNROLL
    for (int row = 0; row < kRows; ++row) vectors[row] = slot[row * kThreads];
    if (call_.residual) {
      transform<true, true>(vectors, side);
    } else if (layer_.relu) {
      transform<false, true>(vectors, side);
    } else {
      transform<false, false>(vectors, side);
    }
    tile_.store(call_.output, batch, vectors, slot, true);
  }

 private:
  NORM_DEVICE void move_centre(int rows_so_far) {
    const float rows = static_cast<float>(rows_so_far);
    const float share = gpu::divide(1, rows);
    NORM_UNROLL
    for (int i = 0; i < kCount; ++i) {
      const float centre = fmaf(sum_.at[i], share, centre_.at[i]);
      const float moved = centre - centre_.at[i];  // After rounding, so that nothing is lost.
      const float sum = fmaf(-rows, moved, sum_.at[i]);
      squares_.at[i] = fmaf(-moved, sum_.at[i] + sum, squares_.at[i]);
      sum_.at[i] = sum;
      centre_.at[i] = centre;
    }
  }

  template <bool kResidual, bool kFloor>
  NORM_DEVICE void transform(uint4 (&vectors)[kRows], const uint4* side) const {
    const float floor = layer_.relu ? 0 : -INFINITY;
    NORM_UNROLL
    for (int row = 0; row < kRows; ++row) {
      auto y = Values<kType>::of(vectors[row]);
      const auto residual = Values<kType>::of(kResidual ? side[row * kThreads] : uint4{});
      NORM_UNROLL
      for (int i = 0; i < kCount; ++i) {
        const float4& c = coefficients_[i];
        y.at[i] = normalised(y.at[i] - c.x, c.y, c.z);
        if (kResidual) y.at[i] += residual.at[i];
        if (kFloor) y.at[i] = gpu::larger_or_nan(y.at[i], floor);
      }
      vectors[row] = y.packed();
    }
  }

  const Layer& layer_;
  const Forward& call_;
  const Tile& tile_;
  bool reports_;
  Parameter weight_, bias_, running_mean_, running_variance_;
  Values<kType> centre_, sum_, squares_;
  float4 coefficients_[kCount];  // Mean, scale and bias.
};

}  // namespace gpuwhy::norm
