// Runs a graph again, with changes.
#pragma once

#include <map>
#include <vector>

#include "analysis/replay/graph.h"

namespace gpuwhy {

// How a replay differs from the recording.
struct Adjustments {
  enum Flag : std::uint8_t {
    kNoWait = 1,  // The node waits for neither work nor peers.
    kNoGap = 2,   // The node follows earlier work with no delay.
    kAside = 4,   // The work has left its stream.
  };

  explicit Adjustments(const Graph& graph)
      : factors(graph.activities, 1), flags(graph.times_ns.size()) {}

  std::vector<float> factors;       // By activity.
  std::vector<std::uint8_t> flags;  // By node.
  std::map<Index, float> hidden;    // By work: the share of it that runs beside its stream.
};

// Takes out what the recording tool added.
Adjustments without_recording_cost(const Profile& profile, const Graph& graph);

// Makes one edit, with one of the three values of its ratio.
void apply(const RunIndex& run, const Graph& graph, const Edit& edit, double ratio,
           Adjustments& adjustments);

// By node, from the start of the stretch.
std::vector<double> replay_times_ns(const Graph& graph, const Adjustments& adjustments);

// When the stretch finishes, from its start.
double replay_ns(const Profile& profile, const Graph& graph, const Adjustments& adjustments);

// How long its busiest stream or copy engine works. No replay is shorter.
double floor_ns(const Profile& profile, const Graph& graph, const Adjustments& adjustments);

// Adds the chain that decided when the process's work ended, from where `path` ends, and then the
// rest of the stretch's. That alone could pass by a GPU that nobody waits for.
void extend_critical_path(const Profile& profile, const Graph& graph,
                          const Adjustments& adjustments, Index process,
                          std::vector<PathStep>& path);

}  // namespace gpuwhy
