// The arithmetic of the forward pass.
#pragma once

#include "kernel/join.h"

namespace gpuwhy::norm {

// Backward repeats this to find where the ReLU cut, so it must round the same way in both.
NORM_DEVICE float normalised(float centred, float scale, float bias) {
  return fmaf(centred, scale, bias);
}

// A SiLU is limited by the special functions, and results of 16 bits make do with one.
template <Type kType>
NORM_DEVICE float sigmoid(float value) {
  return kType == Type::kFloat32 ? gpu::sigmoid(value)
                                 : fmaf(gpu::rough_tanh(0.5f * value), 0.5f, 0.5f);
}

template <Type kType>
NORM_DEVICE float silu_of_twice(float half) {
  return kType == Type::kFloat32 ? 2 * half * gpu::sigmoid(2 * half)
                                 : fmaf(gpu::rough_tanh(half), half, half);
}

// How many values share a mean.
template <class Tile>
NORM_DEVICE float values_of_a_mean(const Launch& launch) {
  const auto rows = static_cast<float>(launch.layer.rows);
  return Tile::kGrouped ? rows * static_cast<float>(launch.groups.width) : rows;
}

template <Type kType, Variant kVariant, bool kGrouped>
class ForwardPass {
 public:
  using Tile = norm::Tile<kType, kVariant, kGrouped>;
  static constexpr int kOwned = Tile::kOwned;
  static constexpr int kCount = Values<kType>::kCount;
  static constexpr int kRows = kBatchVectors;
  static constexpr int kRegisterBatches = Tile::kWhole ? kForwardRegisterBatches : 0;
  static constexpr bool kMoments = true;

  // One block of each tile `reports`: it writes what is kept for each channel.
  NORM_DEVICE ForwardPass(const Launch& launch, const Tile& tile, bool reports)
      : launch_(launch),
        layer_(launch.layer),
        call_(launch.forward),
        tile_(tile),
        reports_(reports) {
    NORM_UNROLL
    for (int i = 0; i < kOwned; ++i) {
      if (!tile.owns(i)) break;
      const Type type = layer_.parameter_type;
      own_[i].weight.load(layer_.weight, type, tile.channel(i));
      own_[i].bias.load(layer_.bias, type, tile.channel(i));
      if (!kGrouped && (reports || !layer_.training)) {
        own_[i].running_mean.load(call_.running_mean, type, tile.channel(i));
        own_[i].running_variance.load(call_.running_variance, type, tile.channel(i));
      }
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
  NORM_DEVICE void prefetch_next_wave(int index) const {
    tile_.prefetch_next_wave(layer_.input, layer_, index, kPrefetchedBatches * kRows);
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

  NORM_DEVICE float2 for_group(float2 total) const { return total; }

  NORM_DEVICE void conclude(const float2 (&totals)[kOwned]) {
    const Type type = layer_.parameter_type;
    float4 found[kOwned];  // The coefficients, and inverse_std.
    NORM_UNROLL
    for (int i = 0; i < kOwned; ++i) {
      const float mean = layer_.training ? totals[i].x : own_[i].running_mean.value(type);
      const float variance = layer_.training
                                 ? gpu::divide(totals[i].y, values_of_a_mean<Tile>(launch_))
                                 : own_[i].running_variance.value(type);
      const float inverse_std = gpu::inverse_root(variance + call_.epsilon);
      const float weight = layer_.weight ? own_[i].weight.value(type) : 1;
      const float gain = kGrouped && layer_.relu ? 0.5f : 1;
      found[i] = {mean, gain * weight * inverse_std, gain * own_[i].bias.value(type), inverse_std};
    }
    broadcast(tile_, found, coefficients_);

    NORM_UNROLL
    for (int i = 0; i < kOwned; ++i) {
      if (reports_ && tile_.owns(i)) report(i, found[i].x, found[i].w, totals[i].y);
    }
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
  NORM_DEVICE void report(int owned, float mean, float inverse_std, float squares) const {
    if (kGrouped && tile_.sum(owned) != tile_.group * launch_.groups.width) return;
    const int channel = tile_.channel(owned);
    if (layer_.mean) layer_.mean[tile_.statistic(owned)] = mean;
    if (layer_.inverse_std) layer_.inverse_std[tile_.statistic(owned)] = inverse_std;
    if (kGrouped || !layer_.training) return;
    const Type type = layer_.parameter_type;
    const float keep = 1 - call_.momentum;
    const float unbiased = gpu::divide(squares, static_cast<float>(layer_.rows) - 1);
    Parameter::store(call_.running_mean, type, channel,
                     keep * own_[owned].running_mean.value(type) + call_.momentum * mean);
    Parameter::store(call_.running_variance, type, channel,
                     keep * own_[owned].running_variance.value(type) + call_.momentum * unbiased);
    if (call_.batches_seen && channel == 0) gpu::add_one(call_.batches_seen);
  }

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

  template <bool kResidual, bool kActivates>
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
        if (kActivates) {
          y.at[i] = kGrouped ? silu_of_twice<kType>(y.at[i]) : gpu::larger_or_nan(y.at[i], floor);
        }
      }
      vectors[row] = y.packed();
    }
  }

  const Launch& launch_;
  const Layer& layer_;
  const Forward& call_;
  const Tile& tile_;
  bool reports_;
  struct {
    Parameter weight, bias, running_mean, running_variance;
  } own_[kOwned];
  Values<kType> centre_, sum_, squares_;
  float4 coefficients_[kCount];  // Mean, scale and bias.
};

}  // namespace gpuwhy::norm
