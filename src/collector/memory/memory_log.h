#pragma once

#include <deque>
#include <mutex>
#include <set>
#include <unordered_map>
#include <vector>

#include "collector/core/recorder.h"
#include "collector/host/budget.h"
#include "collector/host/stack_writer.h"

namespace gpuwhy::collector {

using NamedStack = std::vector<PythonNames::Place>;  // Outermost first.

struct MemoryEvent : format::Allocation {
  const NamedStack* frames = nullptr;
};

// Blocks that are made outside a capture window wait here for its start.
class EarlierBlocks {
 public:
  // Leaves what is to be written now. The windows are those that opened among these events.
  void pass(std::vector<MemoryEvent>& events, std::span<const CaptureWindows::Window> opened);

 private:
  void hand_over(Nanos time_ns, std::vector<MemoryEvent>& out);

  std::unordered_map<std::uint64_t, MemoryEvent> made_;
  std::vector<MemoryEvent> released_;  // Of those that an earlier window saw.
  std::unordered_map<std::uint32_t, std::pair<std::int64_t, std::int64_t>> totals_;  // By device.
};

// Takes events from the program's threads, which hold their allocator's lock meanwhile.
class MemoryLog final : public Source {
 public:
  explicit MemoryLog(Recorder& recorder);

  bool is_wanted() const;
  void add_block(format::Allocation event);
  void add_tensor(format::Allocation event);
  void add_failure(format::Allocation event);
  void collect(Occasion occasion) override;

 private:
  void push(std::vector<MemoryEvent>& to, const MemoryEvent& event);
  const NamedStack* keep_frames(std::span<const PythonFrame> frames, std::size_t most);
  bool still_fits(const NamedStack& stack, std::span<const PythonFrame> frames);
  void thin_out(std::vector<MemoryEvent>& tensors);
  void write_stacks(std::vector<MemoryEvent>& tensors);

  Recorder& recorder_;
  const std::optional<Python> python_;
  std::atomic<bool> early_ = true;  // Few tensors have been seen.
  Budget failures_budget_{200, 50 * kMillisecond};

  std::mutex mutex_;
  std::vector<MemoryEvent> blocks_, tensors_;
  std::vector<std::pair<MemoryEvent, RawStack>> failures_;  // With their native frames.
  std::optional<PythonNames> names_;
  std::set<std::string, std::less<>> texts_;
  struct KnownStack {
    const NamedStack* frames = nullptr;
    std::uint64_t round = 0;  // In which it was last checked.
  };
  std::deque<NamedStack> stacks_;
  std::unordered_map<std::uint64_t, KnownStack> known_stacks_;  // By hash.
  std::uint64_t round_ = 1;
  std::size_t stored_frames_ = 0, lost_ = 0;

  // The writer thread's.
  StackWriter writer_;
  EarlierBlocks earlier_blocks_, earlier_tensors_;
  std::size_t written_tensors_ = 0;
  Nanos last_opening_ns_ = 0;
  struct Level {
    std::int64_t peak = 0, reserved = 0;
  };
  std::unordered_map<std::uint32_t, Level> levels_;  // By device.
};

}  // namespace gpuwhy::collector
