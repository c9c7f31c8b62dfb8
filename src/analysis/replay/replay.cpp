#include "analysis/replay/replay.h"

#include <algorithm>
#include <cmath>
#include <limits>
#include <utility>

namespace gpuwhy {
namespace {

constexpr double kNever = -std::numeric_limits<double>::infinity();

[[gnu::always_inline]] inline double delay_ns(const Edge& edge, const Adjustments& adjustments) {
  double fixed_ns = edge.fixed_ns;
  if (const std::uint8_t flags = adjustments.flags[edge.to]) {
    const bool waits = edge.link == Link::kWait || edge.link == Link::kPeer;
    if ((flags & Adjustments::kNoWait) != 0 && waits) return kNever;
    if ((flags & Adjustments::kAside) != 0 && edge.link == Link::kResource) return kNever;
    if ((flags & Adjustments::kNoGap) != 0 && edge.link != Link::kHostCode &&
        edge.from != Graph::kOrigin) {
      fixed_ns = std::min(fixed_ns, 0.0);
    }
  }
  if (edge.activity == kNone) return fixed_ns;
  return fixed_ns + edge.active_ns * adjustments.factors[edge.activity];
}

// The chains that lead to each of those nodes, one after the other.
std::vector<Edge> critical_edges(const Graph& graph, const Adjustments& adjustments,
                                 std::initializer_list<Index> last_nodes) {
  const std::vector<double> times_ns = replay_times_ns(graph, adjustments);
  std::vector<Edge> path;
  for (Index node : last_nodes) {
    const auto before = std::ssize(path);
    for (auto edge = graph.edges.rbegin(); edge != graph.edges.rend(); ++edge) {
      if (edge->to != node) continue;
      if (times_ns[edge->from] + delay_ns(*edge, adjustments) < times_ns[node]) continue;
      path.push_back(*edge);
      node = edge->from;
    }
    std::reverse(path.begin() + before, path.end());
  }
  return path;
}

// Or the origin, where the process has no work in the graph.
Index end_of_work(const Profile& profile, const Graph& graph, Index process) {
  Index last = Graph::kOrigin;
  for (Index at = 0; at < graph.work.size(); ++at) {
    const bool own = profile.streams[profile.work[graph.work[at]].stream].process == process;
    if (own && graph.times_ns[Graph::end_of(at)] >= graph.times_ns[last]) last = Graph::end_of(at);
  }
  return last;
}

// By position, as recorded, without a collective's wait.
std::vector<double> run_times_ns(const Graph& graph) {
  std::vector<double> run_ns(graph.work.size());
  for (const Edge& edge : graph.edges) {
    if (edge.link == Link::kRun) run_ns[edge.activity] = edge.active_ns;
  }
  return run_ns;
}

}  // namespace

std::vector<double> replay_times_ns(const Graph& graph, const Adjustments& adjustments) {
  std::vector<double> times_ns(graph.times_ns.size(), kNever);
  times_ns[Graph::kOrigin] = 0;
  for (const Edge& edge : graph.edges) {
    const double time_ns = times_ns[edge.from] + delay_ns(edge, adjustments);
    times_ns[edge.to] = std::max(times_ns[edge.to], time_ns);
  }
  return times_ns;
}

// Hidden work takes its turn on its engine: a copy from its launch, a kernel from when its stream
// reaches it. The copies that stay in their streams need the same engines.
double replay_ns(const Profile& profile, const Graph& graph, const Adjustments& adjustments) {
  const std::vector<double> times_ns = replay_times_ns(graph, adjustments);
  double finish_ns = times_ns[Graph::kFinish];
  if (adjustments.hidden.empty()) return finish_ns;
  const std::vector<double> run_ns = run_times_ns(graph);
  struct Engine {
    double free_ns = 0;
    Nanos recorded_ns = INT64_MIN;  // Copies that overlapped in the recording shared it.
  };
  std::map<std::pair<Index, CopyDirection>, Engine> engines;
  for (Index at = 0; at < run_ns.size(); ++at) {
    const GpuWork& work = profile.work[graph.work[at]];
    const auto hidden = adjustments.hidden.find(at);
    const bool aside = hidden != adjustments.hidden.end();
    if (!aside && !crosses_link(work)) continue;
    Engine& engine = engines[{profile.streams[work.stream].device, work.direction}];
    const bool shared = engine.recorded_ns > work.start_ns;
    engine.recorded_ns = std::max(engine.recorded_ns, work.end_ns);
    if (!aside && shared) continue;
    const bool early = aside && work.kind == WorkKind::kCopy && graph.launch_nodes[at] != kNone;
    const double ready_ns = times_ns[early ? graph.launch_nodes[at] : Graph::start_of(at)];
    engine.free_ns = std::max(engine.free_ns, ready_ns) +
                     run_ns[at] * ((aside ? hidden->second : 0) + adjustments.factors[at]);
    finish_ns = std::max(finish_ns, engine.free_ns);
  }
  return finish_ns;
}

double floor_ns(const Profile& profile, const Graph& graph, const Adjustments& adjustments) {
  const std::vector<double> run_ns = run_times_ns(graph);
  std::map<Index, double> streams_ns;
  std::map<std::pair<Index, CopyDirection>, double> engines_ns;
  double most_ns = 0;
  for (Index at = 0; at < run_ns.size(); ++at) {
    const GpuWork& work = profile.work[graph.work[at]];
    // A fix may do away with the reading of a scalar.
    if (work.kind == WorkKind::kCopy && work.bytes > 0 && work.bytes <= 8) continue;
    const double ns = run_ns[at] * adjustments.factors[at];
    most_ns = std::max(most_ns, streams_ns[work.stream] += ns);
    const auto hidden = adjustments.hidden.find(at);
    if (hidden == adjustments.hidden.end() && !crosses_link(work)) continue;
    double& engine_ns = engines_ns[{profile.streams[work.stream].device, work.direction}];
    engine_ns += ns + (hidden == adjustments.hidden.end() ? 0 : run_ns[at] * hidden->second);
    most_ns = std::max(most_ns, engine_ns);
  }
  return most_ns;
}

void extend_critical_path(const Profile& profile, const Graph& graph,
                          const Adjustments& adjustments, Index process,
                          std::vector<PathStep>& path) {
  std::vector<PathStep> doers(graph.activities);
  for (const auto& [thread, pieces] : graph.host) {
    for (const HostPiece& piece : pieces) doers[piece.activity] = {{}, {}, thread, piece.call};
  }
  const auto work_at = [&](Index node) {
    return node >= 2 && node / 2 <= graph.work.size() ? graph.work[node / 2 - 1] : kNone;
  };
  Nanos now_ns =
      std::max(graph.span.start_ns, path.empty() ? graph.span.start_ns : path.back().end_ns);
  for (const Edge& edge :
       critical_edges(graph, adjustments, {end_of_work(profile, graph, process), Graph::kFinish})) {
    const Nanos end_ns = graph.span.start_ns + std::llround(graph.times_ns[edge.to]);
    if (end_ns <= now_ns) continue;
    PathStep step = edge.activity == kNone ? PathStep{} : doers[edge.activity];
    static_cast<Span&>(step) = {std::exchange(now_ns, end_ns), end_ns};
    step.link = edge.link;
    step.work = work_at(edge.to) != kNone ? work_at(edge.to) : work_at(edge.from);
    path.push_back(step);
  }
}

}  // namespace gpuwhy
