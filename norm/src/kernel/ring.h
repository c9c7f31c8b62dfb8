// Where a thread's share of the tensor stays between the two phases.
#pragma once

#include "kernel/tile.h"

namespace gpuwhy::norm {

// Every batch passes through a ring of slots in shared memory, `depth` batches ahead of its use.
// Each thread has slots of its own, so no barrier is needed. After the first phase:
//
//   batch 0 | left to a later launch | in registers | only in L2 or DRAM | in the ring | last batch
//
// The second phase walks back from the last batch, and refills each slot that it empties with the
// batch that was there before. So what is read again is asked for in the order in which L2 is most
// likely to have it, and the arithmetic is one small loop whatever a batch's home is.
//
// A tensor that only one phase needs goes through a second, short ring: the side slots.
template <class Direction, int kRegisterBatches = Direction::kRegisterBatches>
class Ring {
 public:
  NORM_DEVICE Ring(const Plan& plan, const Part& part)
      : plan_(plan), part_(part), batches_(part.batches) {
    slots_ = reinterpret_cast<uint4*>(gpu::shared_memory() + kFixedSharedBytes) + gpu::thread();
  }

  NORM_DEVICE void start_summing(const Direction& direction, bool stays) {
    NORM_ROLLED
    for (int batch = 0; batch < plan_.depth; ++batch) {
      fetch_for_sum(direction, batch, batch, batch, stays);
    }
  }

  NORM_DEVICE void sum(Direction& direction, bool stays) {
    int index = 0;
    int side_index = 0;
    int ahead = plan_.depth == plan_.shared_batches ? 0 : plan_.depth;
    NORM_ROLLED
    for (int batch = 0; batch < batches_; ++batch) {
      gpu::wait_for_oldest_group(plan_.depth);
      direction.sum(slot(index), side_slot(side_index), batch);
      if (in_registers(batch)) move_registers<true>(batch - first(), slot(index));
      fetch_for_sum(direction, batch + plan_.depth, ahead, side_index, stays);
      index = after(index, plan_.shared_batches);
      ahead = after(ahead, plan_.shared_batches);
      side_index = after(side_index, plan_.depth);
    }
  }

  // Unless `filled` by the first phase, the ring must have just `depth` slots.
  NORM_DEVICE void start_writing(const Direction& direction, bool filled) {
    if (filled && !direction.writes_with_side()) return;
    int index = part_.last_slot;
    NORM_ROLLED
    for (int side_index = 0; side_index < plan_.depth; ++side_index) {
      const int batch = batches_ - 1 - side_index;
      if (batch >= first()) {
        if (!filled) direction.fetch_again(slot(index), batch);
        if (direction.writes_with_side()) direction.fetch_side(side_slot(side_index), batch);
      }
      gpu::close_copy_group();
      index = before(index, plan_.shared_batches);
    }
  }

  NORM_DEVICE void write(const Direction& direction) {
    int index = part_.last_slot;
    int side_index = 0;
    NORM_ROLLED
    for (int batch = batches_ - 1; batch >= first(); --batch) {
      gpu::wait_for_oldest_group(plan_.depth);
      direction.write(slot(index), side_slot(side_index), batch);
      const int earlier = batch - plan_.shared_batches;
      if (earlier - first() >= plan_.register_batches) {
        direction.fetch_again(slot(index), earlier);
      } else if (earlier >= first()) {
        move_registers<false>(earlier - first(), slot(index));
      }
      if (direction.writes_with_side() && batch - plan_.depth >= first()) {
        direction.fetch_side(side_slot(side_index), batch - plan_.depth);
      }
      gpu::close_copy_group();
      index = before(index, plan_.shared_batches);
      side_index = after(side_index, plan_.depth);
    }
  }

 private:
  NORM_DEVICE static int after(int index, int size) { return index + 1 == size ? 0 : index + 1; }
  NORM_DEVICE static int before(int index, int size) { return (index == 0 ? size : index) - 1; }

  // Of the batches that this launch writes.
  NORM_DEVICE int first() const { return kRegisterBatches > 0 ? plan_.streamed_batches : 0; }
  NORM_DEVICE bool in_registers(int batch) const {
    return static_cast<unsigned>(batch - first()) < static_cast<unsigned>(plan_.register_batches);
  }

  NORM_DEVICE uint4* slot(int index) const { return slots_ + index * kBatchVectors * kThreads; }
  NORM_DEVICE uint4* side_slot(int index) const {
    return slot(plan_.shared_batches) + index * Direction::kRows * kThreads;
  }

  NORM_DEVICE void fetch_for_sum(const Direction& direction, int batch, int index, int side_index,
                                 bool stays) const {
    if (batch < batches_) {
      const bool on_chip = in_registers(batch) || batch >= batches_ - plan_.shared_batches;
      direction.fetch(slot(index), batch, stays && on_chip);
      if (direction.sums_with_side()) direction.fetch_side(side_slot(side_index), batch);
    }
    gpu::close_copy_group();
  }

  // Registers cannot be indexed, so this searches for the code that names the batch's own.
  template <bool kIn, int kFirst = 0, int kEnd = kRegisterBatches>
  NORM_DEVICE void move_registers(int batch, uint4* shared) {
    if constexpr (kEnd - kFirst > 1) {
      constexpr int kMiddle = (kFirst + kEnd) / 2;
      if (batch < kMiddle) {
        move_registers<kIn, kFirst, kMiddle>(batch, shared);
      } else {
        move_registers<kIn, kMiddle, kEnd>(batch, shared);
      }
    } else if constexpr (kEnd > kFirst) {
      NORM_UNROLL
      for (int i = 0; i < kBatchVectors; ++i) {
        if constexpr (kIn) {
          gpu::shared_to_registers(registers_[kFirst][i], shared + i * kThreads);
        } else {
          gpu::registers_to_shared(shared + i * kThreads, registers_[kFirst][i]);
        }
      }
    }
  }

  const Plan& plan_;
  const Part& part_;
  int batches_;
  uint4* slots_;
  uint4 registers_[kRegisterBatches > 0 ? kRegisterBatches : 1][kBatchVectors];
};

}  // namespace gpuwhy::norm
