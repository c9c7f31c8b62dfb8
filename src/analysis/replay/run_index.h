// What the graphs of a run's stretches have in common.
#pragma once

#include <map>
#include <span>
#include <utility>
#include <vector>

#include "analysis/ranks/collectives.h"
#include "analysis/timeline/change.h"
#include "analysis/timeline/input_waits.h"
#include "model/intervals.h"

namespace gpuwhy {

// Undisturbed time, short enough to replay quickly. It holds the calls that start in it, the work
// that they launch, and the work without a call that starts in it.
struct Stretch : Span {
  Index first_call = 0;
  Index end_call = 0;
  std::size_t work_count = 0;
  bool continues = false;  // The next stretch starts where this one ends.
};

struct RunSources {
  const Profile& profile;
  const std::vector<Nanos>& waits_ns;  // By call.
  const std::vector<InputWait>& input_waits;
  const Communication& communication;
  std::size_t stretch_events;
  Intervals loop;  // Of whole steps, to judge a change by.
  Index process;   // Whose steps those are.
  const std::vector<Overhead>& overheads;
  Change first_stalls = {};  // Takes out what only a first pass pays.
};

class RunIndex {
 public:
  explicit RunIndex(const RunSources& sources);

  const Profile& profile;
  const std::vector<Nanos>& waits_ns;
  std::vector<InputWait> input_waits;  // The undisturbed ones.
  Intervals recorded;
  Intervals probed;                     // Within the recorded time.
  std::map<Index, Intervals> start_up;  // By thread: loading and compiling, which are paid once.
  Change first_stalls;
  std::vector<Stretch> stretches;
  std::vector<Stretch> loop_stretches;  // Another cut, of the loop's whole steps alone.
  std::vector<bool> minor_process;      // Does too little on a GPU to decide when the run ends.
  bool has_syncs = false;
  bool has_callbacks = false;  // Through which the GPU can wake a thread that is in no call.

  std::span<const Index> work_of(Index call) const {
    return {work_by_call_.data() + first_work_[call], work_by_call_.data() + first_work_[call + 1]};
  }

  // That was launched in the span, in order of start.
  std::vector<Index> work_launched_in(Span span) const;

  // When the work was launched, or else when it started.
  Nanos launch_ns(Index work) const;

  // kNone where the time is probed or not recorded.
  Index stretch_at(Nanos time_ns) const;

  // A number that a collective's kernels on all ranks share, or kNone.
  Index collective_of(Index work) const;

 private:
  void index_work();
  void cut(Span piece, std::size_t stretch_events, std::vector<Stretch>& out) const;
  Index first_call_from(Nanos time_ns) const;
  std::span<const Index> uncalled_work_in(Span span) const;

  std::vector<Index> first_work_, work_by_call_, uncalled_work_;
  std::vector<std::pair<Index, Index>> collectives_;  // Work and number, by work.
};

}  // namespace gpuwhy
