#include <utility>

#include "catalog/frames.h"
#include "catalog/ranges.h"
#include "enrich/enrich.h"
#include "model/intervals.h"

namespace gpuwhy {
namespace {

// Asks the catalog once for each name.
template <class Event, class Fact>
void set_by_name(const Strings& strings, std::vector<Event>& events, Fact Event::*fact,
                 Fact (*of)(std::string_view)) {
  std::vector<std::optional<Fact>> known(strings.size());
  for (Event& event : events) {
    if (!known[event.name]) known[event.name] = of(strings[event.name]);
    event.*fact = *known[event.name];
  }
}

// "get_batch_from_shard" is a loader, and "save_dataloader_state" is none. What tells them apart is
// whether the next thing that the thread gives the GPU is mostly an upload.
void confirm_loaders(Profile& profile) {
  constexpr std::int64_t kSmallestBatchBytes = 256;
  const auto is_doubtful = [](const Range& range) { return range.role == RangeRole::kMaybeLoader; };
  if (std::ranges::none_of(profile.ranges, is_doubtful)) return;
  std::map<Index, std::map<Nanos, bool>> uploads;  // By thread and launch.
  for (const GpuWork& work : profile.work) {
    if (work.call == kNone) continue;
    const Call& call = profile.calls[work.call];
    uploads[call.thread][call.start_ns] |= work.direction == CopyDirection::kHostToDevice &&
                                           (work.bytes == 0 || work.bytes >= kSmallestBatchBytes);
  }
  const auto family = [&](const Range& range) {
    return without_numbers(profile.strings[range.name]);
  };
  std::map<std::string, std::int64_t> votes;
  for (const Range& range : profile.ranges) {
    if (!is_doubtful(range)) continue;
    const auto next = uploads[range.thread].lower_bound(range.start_ns);
    if (next != uploads[range.thread].end()) votes[family(range)] += next->second ? 1 : -1;
  }
  for (Range& range : profile.ranges) {
    if (is_doubtful(range))
      range.role = votes[family(range)] > 0 ? RangeRole::kLoader : RangeRole::kUnknown;
  }
}

// A frame comes after its caller.
void add_frame_facts(Profile& profile) {
  std::map<std::tuple<StringId, StringId, bool>, FrameFacts> known;
  for (Frame& frame : profile.frames) {
    const auto [own, fresh] = known.try_emplace({frame.source.file, frame.library, frame.python});
    if (fresh) {
      own->second = frame_facts_by_name(profile.strings[frame.source.file],
                                        profile.strings[frame.library], frame.python);
    }
    const FrameFacts outer =
        frame.caller == kNone ? FrameFacts{} : profile.frames[frame.caller].facts;
    FrameFacts& facts = frame.facts = own->second;
    facts.in_loader |= outer.in_loader;
    facts.from_workers = outer.from_workers || (facts.from_workers && outer.in_loader);
    facts.compiles |= outer.compiles;
    facts.optimizes |= outer.optimizes;
    if (outer.users && !facts.users && !frame.python) {
      Frame& caller = profile.frames[frame.caller];
      caller.facts.users =
          !stands_in_for_kernel(profile.strings[caller.function], profile.strings[frame.function]);
    }
  }
}

// Python's own locks are semaphores. The interpreter waits on a condition for the GIL alone.
void find_waits_for_gil(Profile& profile) {
  for (OsCall& call : profile.os_calls) {
    call.for_gil = call.stack != kNone && profile.strings[call.name].starts_with("pthread_cond") &&
                   is_interpreter(profile.strings[profile.frames[call.stack].library]);
  }
}

// As JAX has them. A thread that computes, reads or sleeps between its copies makes input instead.
void find_threads_on_call(Profile& profile) {
  if (profile.thread_samples.empty()) return;
  struct Use {
    bool copies = false, launches = false;
    Span span;
    Nanos busy_ns = 0;
    std::optional<Nanos> cpu_ns;
  };
  std::vector<Use> uses(profile.threads.size());
  std::vector<bool> has_launcher(profile.processes.size());
  for (const GpuWork& work : profile.work) {
    if (work.call == kNone) continue;
    const Call& call = profile.calls[work.call];
    Use& use = uses[call.thread];
    use.span = {use.copies ? use.span.start_ns : call.start_ns, call.end_ns};
    (runs_code(work) ? use.launches : use.copies) = true;
    if (runs_code(work)) has_launcher[profile.threads[call.thread].process] = true;
  }
  for (const ThreadSample& sample : profile.thread_samples) {
    Use& use = uses[sample.thread];
    const auto before_ns = std::exchange(use.cpu_ns, sample.cpu_ns);
    if (before_ns && overlap_ns(use.span, {sample.time_ns, sample.time_ns + 1}) > 0)
      use.busy_ns += sample.cpu_ns - *before_ns;
  }
  for (const OsCall& call : profile.os_calls) {
    if (call.role != OsCallRole::kWaitsForThread)
      uses[call.thread].busy_ns += overlap_ns(uses[call.thread].span, call);
  }
  for (Index i = 0; i < uses.size(); ++i) {
    const Use& use = uses[i];
    profile.threads[i].on_call = use.copies && !use.launches && use.cpu_ns &&
                                 has_launcher[profile.threads[i].process] &&
                                 4 * use.busy_ns <= use.span.duration_ns();
  }
}

// A trace of CUDA alone has no names or operators. But the first thread to launch runs forward.
void find_autograd_threads(Profile& profile) {
  for (Thread& thread : profile.threads) thread.autograd = is_autograd_thread(thread.name);
  for (const Range& range : profile.ranges) {
    if (range.thread != kNone && range.role == RangeRole::kAutograd)
      profile.threads[range.thread].autograd = true;
  }
  if (std::ranges::count(profile.ranges, RangeKind::kOperator, &Range::kind) > 0) return;
  std::vector<Index> first_thread(profile.processes.size(), kNone);
  for (const GpuWork& work : profile.work) {
    if (work.call == kNone || work.kernel == kNone) continue;
    const Index index = profile.calls[work.call].thread;
    Thread& thread = profile.threads[index];
    Index& first = first_thread[thread.process];
    if (first == kNone) first = index;
    thread.autograd |=
        index != first && !work.in_graph && profile.kernels[work.kernel].facts.differentiates;
  }
}

}  // namespace

void add_facts(Profile& profile) {
  set_by_name(profile.strings, profile.calls, &Call::variant, call_variant);
  set_by_name(profile.strings, profile.os_calls, &OsCall::role, os_call_role);
  set_by_name(profile.strings, profile.ranges, &Range::role, range_role);
  confirm_loaders(profile);
  add_frame_facts(profile);
  find_waits_for_gil(profile);
  find_threads_on_call(profile);
  add_kernel_facts(profile);
  find_autograd_threads(profile);
  for (Allocation& tensor : profile.tensors)
    tensor.backward |= tensor.thread != kNone && profile.threads[tensor.thread].autograd;
  find_early_starts(profile);
  add_recording_costs(profile);
}

}  // namespace gpuwhy
