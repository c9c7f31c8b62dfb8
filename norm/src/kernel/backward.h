// The arithmetic of the backward pass. With g the gradient after the ReLU and c = input - mean:
//
//   grad_bias   = sum(g)
//   grad_weight = sum(g c) inverse_std
//   grad_input  = weight inverse_std (g - mean(g) - c mean(g c) inverse_std^2)
//
// In a group, g is the gradient after the SiLU, and the weight goes inside the means.
#pragma once

#include "kernel/forward.h"

namespace gpuwhy::norm {

// A slot holds two rows of the input, then the same two of the gradient.
//
// After a residual, only the output shows where the ReLU cut. The first phase then reads it on the
// side and writes g, which is the residual's gradient, and the second phase goes on from g.
template <Type kType, Variant kVariant, bool kGrouped>
class BackwardPass {
 public:
  using Tile = norm::Tile<kType, kVariant, kGrouped>;
  static constexpr int kOwned = Tile::kOwned;
  static constexpr int kCount = Values<kType>::kCount;
  static constexpr int kRows = kBatchVectors / 2;
  static constexpr int kRegisterBatches = Tile::kWhole ? kBackwardRegisterBatches : 0;
  static constexpr bool kMoments = false;

  NORM_DEVICE BackwardPass(const Launch& launch, const Tile& tile, bool reports)
      : launch_(launch),
        layer_(launch.layer),
        call_(launch.backward),
        tile_(tile),
        reports_(reports) {
    NORM_UNROLL
    for (int i = 0; i < kOwned; ++i) {
      if (!tile.owns(i)) break;
      own_[i].weight.load(layer_.weight, layer_.parameter_type, tile.channel(i));
      if (layer_.relu) own_[i].bias.load(layer_.bias, layer_.parameter_type, tile.channel(i));
      own_[i].mean = layer_.mean[tile.statistic(i)];
      own_[i].inverse_std = layer_.inverse_std[tile.statistic(i)];
    }
  }

  NORM_DEVICE bool sums_with_side() const { return call_.output; }
  NORM_DEVICE bool writes_with_side() const { return false; }

  NORM_DEVICE void fetch(uint4* slot, int batch, bool last_use) const {
    tile_.template fetch<kRows>(slot, layer_.input, batch, last_use);
    tile_.template fetch<kRows>(slot + kGradient, call_.grad_output, batch,
                                last_use || call_.output);
  }
  NORM_DEVICE void fetch_again(uint4* slot, int batch) const {
    tile_.template fetch<kRows>(slot, layer_.input, batch, tile_.evicts_rereads());
    tile_.template fetch<kRows>(slot + kGradient,
                                call_.output ? call_.grad_residual : call_.grad_output, batch,
                                tile_.evicts_rereads());
  }
  NORM_DEVICE void fetch_side(uint4* slot, int batch) const {
    tile_.template fetch<kRows>(slot, call_.output, batch, true);
  }
  NORM_DEVICE void prefetch_next_wave(int index) const {
    tile_.prefetch_next_wave(layer_.input, layer_, index, kPrefetchedBatches * kRows);
    tile_.prefetch_next_wave(call_.grad_output, layer_, index, kPrefetchedBatches * kRows);
  }

  NORM_DEVICE void prepare() {
    const Type type = layer_.parameter_type;
    float4 found[kOwned];
    NORM_UNROLL
    for (int i = 0; i < kOwned; ++i) {
      own_[i].scale = (layer_.weight ? own_[i].weight.value(type) : 1) * own_[i].inverse_std;
      found[i] = {own_[i].mean, own_[i].scale, own_[i].bias.value(type), 0};
    }
    broadcast(tile_, found, forward_);
    gpu::block_barrier();
    NORM_UNROLL
    for (int i = 0; i < kCount; ++i) sums_[i] = {0, 0};
  }

  NORM_DEVICE void sum(uint4* slot, uint4* side, int batch) {
    if (call_.output) cut_by_output(slot + kGradient, side, batch);
    cuts_by_input() ? add<true>(slot, batch) : add<false>(slot, batch);
  }

  NORM_DEVICE void thread_pairs(float2 (&pairs)[kCount]) const {
    NORM_UNROLL
    for (int i = 0; i < kCount; ++i) pairs[i] = sums_[i];
  }

  NORM_DEVICE float2 for_group(float2 total) const {
    const float weight = layer_.weight ? own_[0].weight.value(layer_.parameter_type) : 1;
    return {total.x * weight, total.y * weight};
  }

  NORM_DEVICE void conclude(const float2 (&totals)[kOwned]) {
    float4 found[kOwned] = {};
    float grad_weight[kOwned];
    NORM_UNROLL
    for (int i = 0; i < kOwned; ++i) {
      grad_weight[i] = totals[i].y * own_[i].inverse_std;
      const float share = gpu::divide(kGrouped ? -own_[i].inverse_std : -own_[i].scale,
                                      values_of_a_mean<Tile>(launch_));
      if (layer_.training) {
        found[i] = {share * totals[i].x, share * grad_weight[i] * own_[i].inverse_std, 0, 0};
      }
    }
    broadcast(tile_, found, correction_);

    NORM_UNROLL
    for (int i = 0; i < kOwned; ++i) {
      if (kGrouped || !reports_ || !tile_.owns(i)) break;
      Parameter::store(call_.grad_bias, layer_.parameter_type, tile_.channel(i), totals[i].x);
      Parameter::store(call_.grad_weight, layer_.parameter_type, tile_.channel(i), grad_weight[i]);
    }
  }

  NORM_DEVICE void write(uint4* slot, const uint4* /*side*/, int batch) const {
    uint4 vectors[kRows];
    cuts_by_input() ? transform<true>(slot, vectors) : transform<false>(slot, vectors);
    tile_.store(call_.grad_input, batch, vectors, slot, true);
  }

 private:
  static constexpr int kGradient = kRows * kThreads;

  NORM_DEVICE bool cuts_by_input() const { return layer_.relu && !call_.output; }

  NORM_DEVICE void cut_by_output(uint4* gradient, uint4* output, int batch) const {
    uint4 vectors[kRows];
    NORM_UNROLL
    for (int row = 0; row < kRows; ++row) {
      auto g = Values<kType>::of(gradient[row * kThreads]);
      const auto y = Values<kType>::of(output[row * kThreads]);
      NORM_UNROLL
      for (int i = 0; i < kCount; ++i) g.at[i] = y.at[i] <= 0 ? 0 : g.at[i];
      gradient[row * kThreads] = vectors[row] = g.packed();
    }
    tile_.store(call_.grad_residual, batch, vectors, output, false);
  }

  template <bool kCut>
  NORM_DEVICE void read(const uint4* slot, int row, Values<kType>& c, Values<kType>& g) const {
    c = Values<kType>::of(slot[row * kThreads]);
    g = Values<kType>::of(slot[kGradient + row * kThreads]);
    NORM_UNROLL
    for (int i = 0; i < kCount; ++i) {
      c.at[i] -= forward_[i].x;
      const float y = normalised(c.at[i], forward_[i].y, forward_[i].z);
      if (kCut && kGrouped) {
        const float share = sigmoid<kType>(y);
        g.at[i] *= fmaf(share, fmaf(-y, share, y), share);
      } else if (kCut && y <= 0) {
        g.at[i] = 0;
      }
    }
  }

  template <bool kCut>
  NORM_DEVICE void add(const uint4* slot, int batch) {
    NORM_UNROLL
    for (int row = 0; row < kRows; ++row) {
      Values<kType> c, g;
      read<kCut>(slot, row, c, g);
      if (batch * kRows + row >= tile_.rows) break;
      NORM_UNROLL
      for (int i = 0; i < kCount; ++i) {
        sums_[i] = {sums_[i].x + g.at[i], fmaf(g.at[i], c.at[i], sums_[i].y)};
      }
    }
  }

  template <bool kCut>
  NORM_DEVICE void transform(const uint4* slot, uint4 (&vectors)[kRows]) const {
    NORM_UNROLL
    for (int row = 0; row < kRows; ++row) {
      Values<kType> c, g;
      read<kCut>(slot, row, c, g);
      NORM_UNROLL
      for (int i = 0; i < kCount; ++i) {
        g.at[i] = fmaf(g.at[i], forward_[i].y, fmaf(c.at[i], correction_[i].y, correction_[i].x));
      }
      vectors[row] = g.packed();
    }
  }

  const Launch& launch_;
  const Layer& layer_;
  const Backward& call_;
  const Tile& tile_;
  bool reports_;
  struct {
    Parameter weight, bias;
    float mean = 0, inverse_std = 0, scale = 0;
  } own_[kOwned];
  float4 forward_[kCount];     // Mean, scale and bias.
  float2 sums_[kCount];        // Of g and of g c.
  float4 correction_[kCount];  // What grad_input gets besides scale g: x + y c.
};

}  // namespace gpuwhy::norm
