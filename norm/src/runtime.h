// What the library needs of a GPU. runtime.cu provides it through CUDA, and the tests on a CPU.
#pragma once

#include "gpuwhy/norm.h"

namespace gpuwhy::norm {

// Threads laid out in rows of `width`. Thread t is in row t * reciprocal >> 16.
struct ThreadGrid {
  int width = 0;
  int reciprocal = 0;
  int rows = 0;
};

struct Part {
  int rows = 0;
  int rows_each = 0;  // A thread has so many,
  int longer = 0;     // and those in the first so many rows of threads have one more.
  int batches = 0;
  int last_slot = 0;  // Where in the ring the last batch lies.
};

// Quotients of the plan. A GPU takes a hundred cycles over each, with nothing else to do meanwhile.
struct Layout {
  ThreadGrid movers;   // Over a tile's vectors.
  ThreadGrid joiners;  // Over its channels.
  ThreadGrid slicers;  // Over the channels that one block joins for the grid.
  Part parts[2];       // Any but the last, and the last.
};

ThreadGrid thread_grid(int width, int most_rows);

// Throws Error if no device could run it.
void check_problem(const Problem&);

Layout layout_of(const Problem&, const Plan&);

// The launch that writes for a plan with kStreams. A block takes one tile of a few rows.
Plan streaming_plan(const Problem&);

// What that launch writes: so many runs of its plan's rows, which start so many rows apart.
struct Runs {
  int count = 1;
  int pitch = 0;
};

// What each block asks L2 for before it has worked anything else out. The blocks of a part share
// out its first rows.
struct Head {
  const char* tensor = nullptr;
  std::int64_t part_bytes = 0;
  std::int64_t all_bytes = 0;
  int bytes = 0;
};

// Which of a type's and direction's kernels runs a launch.
enum class Variant : int {
  kInPieces,
  kWhole,
  kUsual,
  kWide,
  kStreaming,
  kGroupTotals,    // A block joins the totals of one group's channels.
  kParameterSums,  // A block joins those of a few channels over the samples.
};
constexpr int kVariants = static_cast<int>(Variant::kParameterSums) + 1;

// Group normalisation sums each channel of each sample as batch normalisation would, and then joins
// the channels of a group. Its SiLU is the layer's `relu`.
struct Groups {
  int count = 0;  // In a sample. Zero for batch normalisation.
  int width = 0;  // In channels.
  int samples = 1;
  ThreadGrid joiners;   // Over a tile's groups.
  ThreadGrid teams;     // A row for each of those,
  ThreadGrid channels;  // and the same of a tile's channels.

  // In the workspace, by sample.
  std::uint64_t* channel_totals = nullptr;
  std::uint64_t* totals = nullptr;
};

struct Launch {
  Head head;
  Layer layer;
  Forward forward;
  Backward backward;
  Plan plan;
  Layout layout;
  Runs runs;
  bool is_backward = false;
  bool sums = false;    // The first phase: read the tensor and sum it.
  bool writes = false;  // The second: write the result.
  // With neither, one block for each tile joins the parts' sums and leaves the totals.

  Groups groups;
  Variant joining{};  // Or that kernel, which reads only totals.

  bool only_joins() const { return joining >= Variant::kGroupTotals; }
  bool streams() const { return writes && (plan.cache_hints & kStreams); }
  int blocks_x() const;
  int blocks_y() const { return only_joins() ? 1 : streams() ? runs.count : plan.tiles_at_once; }
};

// Whether the plan makes the choices that `as_usual` turns into constants. The layer must too.
bool is_usual(Type, const Plan&);

// Whether teams can join groups of that width, as the usual forward kernel for groups needs.
bool suits_teams(Type, int group_width, const Plan&);

Variant variant_of(const Launch&);

// Zero where the call's plan needs none, which spares a caller the allocation.
std::size_t workspace_of(const Layer&, const Forward&, const Options&);
std::size_t workspace_of(const Layer&, const Backward&, const Options&);

// False, with nothing queued, if the device cannot hold a cooperative grid of that size.
[[nodiscard]] bool start_kernel(const Launch&);

}  // namespace gpuwhy::norm
