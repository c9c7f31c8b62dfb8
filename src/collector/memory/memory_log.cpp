#include "collector/memory/memory_log.h"

#include <sys/prctl.h>

#include <algorithm>
#include <bit>
#include <utility>

namespace gpuwhy::collector {
namespace {

// A model's first steps show every line. After them, one small tensor in 16 gets a stack.
constexpr std::size_t kEarlyTensorEvents = 200'000;
constexpr std::uint64_t kLargeTensorBytes = 256 << 10;
constexpr double kNewPeak = 1.005;
constexpr std::size_t kMostWaitingEvents = 1'000'000, kMostWaitingFailures = 64;
constexpr std::size_t kMostStoredFrames = 1'000'000, kMostWithFailures = 1'200'000;

// The host sampler says why there is none.
std::optional<Python> python_for(const Recorder& recorder) {
  try {
    if (recorder.settings().stacks) return Python::find();
  } catch (const std::runtime_error&) {
  }
  return std::nullopt;
}

// Older PyTorch does not name these threads, but they have no Python frames.
bool is_backward_thread(const std::optional<Python>& python) {
  thread_local const bool answer = [&] {
    std::array<char, 16> name{};
    std::array<PythonFrame, 1> frame{};
    prctl(PR_GET_NAME, name.data());
    return std::string_view(name.data()).starts_with("pt_autograd") ||
           (python && python->read_frames(python->this_thread(), frame) == 0);
  }();
  return answer;
}

}  // namespace

void EarlierBlocks::pass(std::vector<MemoryEvent>& events,
                         std::span<const CaptureWindows::Window> opened) {
  std::vector<MemoryEvent> out;
  out.reserve(events.size());
  for (const MemoryEvent& event : events) {
    for (; !opened.empty() && opened[0].open_ns <= event.time_ns; opened = opened.subspan(1))
      hand_over(opened[0].open_ns, out);
    if (!event.earlier) {
      hand_over(event.time_ns, out);
      out.push_back(event);
      continue;
    }
    totals_[event.device] = {event.pool_allocated, event.pool_reserved};
    if (!event.release) {
      made_[event.address] = event;
    } else if (made_.erase(event.address) == 0) {
      released_.push_back(event);
    }
  }
  if (!opened.empty()) hand_over(opened[0].open_ns, out);
  events = std::move(out);
}

void EarlierBlocks::hand_over(Nanos time_ns, std::vector<MemoryEvent>& out) {
  if (made_.empty() && released_.empty()) return;
  for (const auto& [address, event] : std::exchange(made_, {})) released_.push_back(event);
  std::ranges::stable_sort(released_, {}, &MemoryEvent::time_ns);
  for (MemoryEvent& event : std::exchange(released_, {})) {
    event.time_ns = time_ns;
    event.correlation = 0;
    std::tie(event.pool_allocated, event.pool_reserved) = totals_[event.device];
    out.push_back(event);
  }
}

MemoryLog::MemoryLog(Recorder& recorder)
    : recorder_(recorder), python_(python_for(recorder)), writer_(nullptr) {
  if (python_) names_.emplace(*python_);
}

// In standby, nothing is followed between windows.
bool MemoryLog::is_wanted() const {
  const CaptureWindows& windows = recorder_.windows();
  return !recorder_.stopped() && !recorder_.exited() && !windows.is_over() &&
         (windows.is_open() || !recorder_.in_standby());
}

void MemoryLog::push(std::vector<MemoryEvent>& to, const MemoryEvent& event) {
  if (to.size() == kMostWaitingEvents) return void(++lost_);
  to.push_back(event);
  to.back().earlier = !recorder_.windows().is_open();
}

void MemoryLog::add_block(format::Allocation event) {
  if (!is_wanted()) return;
  const std::lock_guard lock(mutex_);
  event.time_ns = monotonic_ns();
  push(blocks_, {event});
}

// A notebook's next cell gets the addresses of the last.
bool MemoryLog::still_fits(const NamedStack& stack, std::span<const PythonFrame> frames) {
  for (std::size_t i = 0; i < stack.size() && stack.size() == frames.size(); ++i) {
    if (stack[i].function != "<module>") continue;
    const auto now = names_->place_of(frames[frames.size() - 1 - i]);
    if (now && (now->file != stack[i].file || now->line != stack[i].line)) return false;
  }
  return true;
}

// A new stack is named at once: a script's code is freed as it dies of a failure.
const NamedStack* MemoryLog::keep_frames(std::span<const PythonFrame> frames, std::size_t most) {
  std::uint64_t hash = frames.size();
  for (const PythonFrame& frame : frames)
    hash =
        (std::rotl(hash, 23) ^ frame.code ^ std::rotl(frame.instruction, 32)) * 0x9e3779b97f4a7c15;
  if (const auto known = known_stacks_.find(hash); known != known_stacks_.end()) {
    auto& [stack, round] = known->second;
    if (std::exchange(round, round_) == round_ || still_fits(*stack, frames)) return stack;
  }
  if (stored_frames_ > most) return nullptr;
  stored_frames_ += frames.size();
  const auto lasting = [&](std::string_view text) -> std::string_view {
    const auto known = texts_.find(text);
    return known != texts_.end() ? *known : *texts_.emplace(text).first;
  };
  NamedStack& stack = stacks_.emplace_back();
  known_stacks_[hash] = {&stack, round_};
  for (auto frame = frames.rbegin(); frame != frames.rend(); ++frame) {
    if (const auto place = names_->place_of(*frame))
      stack.push_back({lasting(place->function), lasting(place->file), place->line});
  }
  return &stack;
}

void MemoryLog::add_tensor(format::Allocation event) {
  event.backward = is_backward_thread(python_);
  std::array<PythonFrame, kMostFrames> frames;
  const bool with_stack = python_ && !event.release &&
                          (event.bytes >= kLargeTensorBytes ||
                           early_.load(std::memory_order_relaxed) || is_chosen(0.5));
  const std::size_t count = with_stack ? python_->read_own_frames(frames) : 0;
  const std::lock_guard lock(mutex_);
  for (auto block = blocks_.rbegin(); block != blocks_.rend() && !block->of_pool; ++block) {
    if (block->address >= event.address + event.bytes ||
        event.address >= block->address + block->bytes)
      break;
    block->of_pool = true;
  }
  event.time_ns = monotonic_ns();
  push(tensors_,
       {event, count > 0 ? keep_frames({frames.data(), count}, kMostStoredFrames) : nullptr});
}

void MemoryLog::add_failure(format::Allocation event) {
  if (!is_wanted() || !recorder_.windows().is_open()) return;
  event.time_ns = monotonic_ns();
  event.backward = event.of_pool && is_backward_thread(python_);
  RawStack stack{};
  if (recorder_.settings().stacks && failures_budget_.left_ns(event.time_ns) > 0) {
    take_stack(python_ ? &*python_ : nullptr, stack);
    failures_budget_.spend(event.time_ns, monotonic_ns() - event.time_ns);
  }
  const std::lock_guard lock(mutex_);
  if (failures_.size() == kMostWaitingFailures) failures_.pop_back();  // The last one matters most.
  const std::size_t count = std::exchange(stack.python_count, 0);
  failures_.emplace_back(
      MemoryEvent{event, count > 0 ? keep_frames({stack.python.data(), count}, kMostWithFailures)
                                   : nullptr},
      stack);
}

// Each event has the allocator's totals, so a tensor that comes and goes between two writes is
// needed only to account for a peak.
void MemoryLog::thin_out(std::vector<MemoryEvent>& tensors) {
  std::unordered_map<std::uint32_t, const MemoryEvent*> highest;
  for (const MemoryEvent& event : tensors) {
    const MemoryEvent*& top = highest[event.device];
    if (top == nullptr || event.pool_allocated > top->pool_allocated) top = &event;
  }
  bool rose = false;
  for (const auto& [device, top] : highest) {
    std::int64_t& peak = levels_[device].peak;
    if (static_cast<double>(top->pool_allocated) <= kNewPeak * static_cast<double>(peak)) continue;
    peak = top->pool_allocated;
    rose = true;
  }
  if (rose || early_) return;
  std::unordered_map<std::uint64_t, MemoryEvent*> passing;
  for (MemoryEvent& event : tensors) {
    const bool grew =
        std::exchange(levels_[event.device].reserved, event.pool_reserved) != event.pool_reserved;
    if (!event.release) {
      passing[event.address] = grew || &event == highest[event.device] ? nullptr : &event;
    } else if (MemoryEvent* const made = std::exchange(passing[event.address], nullptr)) {
      made->bytes = event.bytes = 0;
    }
  }
  std::erase_if(tensors, [](const MemoryEvent& event) { return event.bytes == 0; });
}

void MemoryLog::write_stacks(std::vector<MemoryEvent>& tensors) {
  std::unordered_map<const NamedStack*, format::StackId> ids{{nullptr, 0}};
  for (MemoryEvent& event : tensors) {
    const auto [known, added] = ids.try_emplace(event.frames);
    if (added) known->second = writer_.add(*event.frames);
    event.stack = known->second;
  }
}

void MemoryLog::collect(Occasion) {
  auto opened = recorder_.windows().since(last_opening_ns_);
  std::erase_if(opened, [&](const auto& each) { return each.open_ns <= last_opening_ns_; });
  if (!opened.empty()) last_opening_ns_ = opened.back().open_ns;
  std::unique_lock lock(mutex_);
  auto blocks = std::exchange(blocks_, {}), tensors = std::exchange(tensors_, {});
  auto failures = std::exchange(failures_, {});
  const std::size_t lost = std::exchange(lost_, 0);
  tensors_.reserve(tensors.size());
  if (names_) names_->start_round();
  ++round_;
  lock.unlock();

  writer_.start_round();
  earlier_blocks_.pass(blocks, opened);
  earlier_tensors_.pass(tensors, opened);
  if (failures.empty()) thin_out(tensors);
  written_tensors_ += tensors.size();
  early_ = recorder_.settings().all_tensors || written_tensors_ < kEarlyTensorEvents;
  write_stacks(tensors);
  for (auto& [event, stack] : failures)
    event.stack = writer_.add(stack, event.frames != nullptr ? writer_.add(*event.frames) : 0);
  recorder_.edit([&](ChunkBuilder& out) {
    const format::StackId before = writer_.move_to(out);
    const auto write = [&](std::vector<format::Allocation>& to, const format::Allocation& event) {
      to.emplace_back(event).stack += event.stack == 0 ? 0 : before;
    };
    out.lose("allocations that came too fast", lost);
    for (const MemoryEvent& event : blocks) write(out.chunk().allocations, event);
    for (const MemoryEvent& event : tensors) write(out.chunk().tensors, event);
    for (const auto& [event, stack] : failures) write(out.chunk().failed_allocations, event);
  });
}

}  // namespace gpuwhy::collector
