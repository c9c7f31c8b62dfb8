#include "analysis/ledger/ledger.h"

#include <algorithm>
#include <set>
#include <unordered_map>
#include <utility>

#include "analysis/timeline/user_frames.h"
#include "catalog/ranges.h"
#include "catalog/short_names.h"

namespace gpuwhy {
namespace {

constexpr std::int64_t kMostLaunches = 100'000;
constexpr double kNearlyAll = 0.9;

constexpr std::pair<std::string_view, std::string_view> kEntryNames[] = {
    {"kernels", "kernels"},
    {"unfused-attention", "unfused attention"},
    {"pointwise-chains", "pointwise chains"},
    {"copies", "copies"},
    {"waiting-for-ranks", "waiting for ranks"},
    {"hand-overs", "hand-overs"},
    {"host-code", "host code"},
    {"compiling", "compiling"},
    {"gc", "collecting garbage"},
    {"gil", "waiting for the GIL"},
    {"input", "making the input"},
    {"launching", "launching, with the code between the calls"},
    {"other-calls", "other calls"},
    {"display", "waiting for the display"},
    {"unknown", "not known"}};

// What a first pass's path is without: on the host the stalls, on the GPU the gaps that they leave.
Intervals paid_once(const LedgerSources& in, const Intervals& pass) {
  Intervals on_host;
  for (const PathStep& step : in.what_if.critical_path(pass)) {
    if (step.link <= Link::kInput) append(on_host, step);
  }
  const Intervals& gaps = in.steps.first_use;
  const Intervals once = unite(intersect(in.steps.first_stalls, on_host), subtract(gaps, on_host));
  // The replay can differ a little from the step, to which the entries must sum.
  const Nanos excess_ns = total_ns(once) - total_ns(gaps);
  Intervals evening = excess_ns > 0 ? subtract(once, gaps) : subtract(gaps, once);
  Nanos left_ns = std::abs(excess_ns);
  for (Span& span : evening) {
    span.end_ns = std::min(span.end_ns, span.start_ns + left_ns);
    left_ns -= span.duration_ns();
  }
  evening = union_of(std::move(evening));
  return excess_ns > 0 ? subtract(once, evening) : unite(once, evening);
}

void choose_time(const LedgerSources& in, StepKind of, Ledger& ledger) {
  const auto& work = in.profile.work;
  if (of == StepKind::kSteady && in.steps.steady_count == 0) {
    const Nanos end_ns = work[std::min<std::size_t>(work.size(), kMostLaunches) - 1].end_ns;
    ledger.time = intersect(in.what_if.undisturbed(), union_of({{work.front().start_ns, end_ns}}));
    return;
  }
  std::vector<Span> spans;
  std::int64_t launches = 1;
  for (const Step& step : in.steps.all) {
    if (step.kind != of) continue;
    spans.push_back(step);
    launches += step.launches;
  }
  if (spans.empty()) return;
  ledger.steps = std::clamp<std::size_t>(spans.size() * kMostLaunches / launches, 1, spans.size());
  const auto chosen = std::span(spans).subspan((spans.size() - ledger.steps) / 2, ledger.steps);
  ledger.time = union_of({chosen.begin(), chosen.end()});
  if (in.steps.is_first_pass()) ledger.time = subtract(ledger.time, paid_once(in, ledger.time));
}

class Bookkeeper {
 public:
  explicit Bookkeeper(const LedgerSources& sources)
      : in_(sources),
        profile_(sources.profile),
        chain_of_(profile_.work.size(), kNone),
        gil_waits_(profile_.threads.size()) {
    for (Index i = 0; i < in_.chains.size(); ++i) {
      for (const Index work : in_.chains[i].work) chain_of_[work] = i;
    }
    std::vector<std::vector<Span>> compiling(profile_.threads.size());
    for (const Overhead& each : in_.overheads) {
      const bool compiles =
          each.kind == OverheadKind::kJit || each.kind == OverheadKind::kModuleLoading;
      if (compiles && each.thread != kNone) compiling[each.thread].push_back(each);
    }
    for (auto& spans : compiling) compiling_.push_back(union_of(std::move(spans)));
    for (const OsCall& call : profile_.os_calls) {
      if (call.for_gil) append(gil_waits_[call.thread], call);
    }
  }

  // `part` is what of the step lies in the ledger's time.
  void add(const PathStep& step, Span part) {
    using enum Link;
    if (step.link == kRun && step.work != kNone) return add_work(step.work, part.duration_ns());
    const bool on_host = step.link <= kInput && step.thread != kNone;
    if (step.link == kInput) return add_input(step, part);
    if (on_host && step.link == kCall && step.call != kNone) return add_call(step, part);
    if (on_host && step.duration_ns() < kShortestPauseNs)
      return add_plain(EntryKind::kLaunching, part);
    if (on_host) return add_own_pause({part, step.thread});
    // A free waits for the GPU first, and then has work of its own.
    if (step.link == kWait && step.call != kNone &&
        profile_.calls[step.call].kind == CallKind::kFree)
      return add_call(step, part);
    // Queued work waits for the swap chain's image.
    const bool held = paced_ && step.link != kWait && step.duration_ns() > kMillisecond;
    if (held || (step.call != kNone && meets_display(profile_.calls[step.call].variant)))
      return add_plain(EntryKind::kDisplay, part);
    if (step.link != kPeer && step.work != kNone && step.duration_ns() > kMillisecond)
      part.end_ns -= add_queued_work(profile_.work[step.work].stream, part);
    add_plain(step.link == kPeer    ? EntryKind::kWaitingForRanks
              : step.link <= kInput ? EntryKind::kHostCode
                                    : EntryKind::kHandOvers,
              part);
  }

  void add_plain(EntryKind kind, Span part) { book({kind}).entry.time_ns += part.duration_ns(); }

  std::vector<LedgerEntry> finish() && {
    std::vector<LedgerEntry> entries;
    for (auto& [key, book] : books_) {
      LedgerEntry& entry = book.entry;
      if (entry.time_ns == 0) continue;
      if (!book.names.empty())
        entry.name =
            std::ranges::max_element(book.names, {}, [](auto& n) { return n.second; })->first;
      if (book.with_floor_ns >= kNearlyAll * static_cast<double>(entry.time_ns))
        entry.floor_ns = book.floor_ns + static_cast<double>(entry.time_ns) - book.with_floor_ns;
      if (entry.frame != kNone) name_after_frame(entry);
      std::ranges::sort(entry.work);
      entry.work.erase(std::unique(entry.work.begin(), entry.work.end()), entry.work.end());
      const auto same = std::ranges::find_if(entries, [&](const LedgerEntry& other) {
        return entry.frame != kNone && other.frame != kNone &&
               std::tie(other.kind, other.place, other.name) ==
                   std::tie(entry.kind, entry.place, entry.name);
      });
      same == entries.end() ? entries.push_back(std::move(entry)) : same->absorb(entry);
    }
    std::ranges::stable_sort(entries, std::greater{}, &LedgerEntry::time_ns);
    return entries;
  }

 private:
  struct Key {
    EntryKind kind;
    KernelKind kernels = KernelKind::kOther;
    std::optional<SourceLine> place;
    Index frame = kNone;
    std::string range;

    auto operator<=>(const Key&) const = default;
  };

  struct Book {
    LedgerEntry entry;
    std::map<std::string, Nanos> names;
    double floor_ns = 0, with_floor_ns = 0;
  };

  Book& book(const Key& key) {
    Book& found = books_[key];
    found.entry.kind = key.kind;
    found.entry.kernels = key.kernels;
    found.entry.place = key.place;
    found.entry.frame = key.frame;
    return found;
  }

  std::optional<SourceLine> line_of(Index stack) {
    const auto [known, added] = lines_.try_emplace(stack);
    if (added) known->second = user_line(profile_, stack);
    return known->second;
  }

  // Stacks are sampled, so a kernel's launches share the line of those that have one.
  std::optional<SourceLine> line_of_work(const GpuWork& work) {
    if (const auto own = line_of(stack_of(profile_, work)); own || work.kernel == kNone) return own;
    if (kernel_lines_.empty()) {
      kernel_lines_.resize(profile_.kernels.size());
      for (const GpuWork& each : profile_.work) {
        if (each.kernel != kNone && !kernel_lines_[each.kernel])
          kernel_lines_[each.kernel] = line_of(stack_of(profile_, each));
      }
    }
    return kernel_lines_[work.kernel];
  }

  // Of the work's own time.
  std::optional<double> floor_share(Index work) {
    const auto over = [](std::optional<double> floor_ns, double ns) {
      return floor_ns && ns > 0 ? std::optional(*floor_ns / ns) : std::nullopt;
    };
    const auto time_ns = [&](Index i) { return static_cast<double>(profile_.work[i].own_ns()); };
    if (chain_of_[work] == kNone) return over(in_.floors.ns(work), time_ns(work));
    const auto [known, added] = chain_shares_.try_emplace(chain_of_[work]);
    if (added) {
      const Chain& chain = in_.chains[chain_of_[work]];
      double all_ns = 0;
      for (const Index member : chain.work) all_ns += time_ns(member);
      known->second = over(floor_of(chain, in_.floors), all_ns);
    }
    return known->second;
  }

  void add_work(Index index, Nanos ns) {
    const GpuWork& work = profile_.work[index];
    Key key{runs_code(work) ? EntryKind::kKernels : EntryKind::kCopies};
    if (const Index chain = chain_of_[index]; chain != kNone) {
      const bool attention = in_.chains[chain].kind == ChainKind::kAttention;
      key.kind = attention ? EntryKind::kUnfusedAttention : EntryKind::kPointwiseChains;
      key.place = line_of_work(profile_.work[in_.chains[chain].work.front()]);
    } else {
      if (work.kernel != kNone) key.kernels = profile_.kernels[work.kernel].facts.kind;
      key.place = line_of_work(work);
      // One line submits many passes.
      if (work.kernel != kNone && profile_.draws(work)) key.range = kernel_name(work.kernel);
    }
    Book& to = book(key);
    to.entry.time_ns += ns;
    to.entry.work.push_back(index);
    const Site& site = in_.sites.all[in_.sites.of_work[index]];
    if (site.is_operator || work.kernel != kNone)
      to.names[site.is_operator ? site.name : kernel_name(work.kernel)] += ns;
    if (const auto share = floor_share(index)) {
      to.floor_ns += *share * static_cast<double>(ns);
      to.with_floor_ns += static_cast<double>(ns);
    }
  }

  // The path knows nothing of work that was launched under a probe. Returns its time.
  Nanos add_queued_work(Index stream, Span part) {
    const auto& all = profile_.work;
    Nanos from_ns = part.start_ns, total_ns = 0;
    for (auto work = std::ranges::lower_bound(all, part.start_ns, {}, &GpuWork::start_ns);
         work != all.end() && work->start_ns < part.end_ns; ++work) {
      const Nanos ns = work->stream == stream ? overlap_ns(*work, Span{from_ns, part.end_ns}) : 0;
      if (ns == 0) continue;
      add_work(work - all.begin(), ns);
      total_ns += ns;
      from_ns = std::min(work->end_ns, part.end_ns);
    }
    return total_ns;
  }

  const std::string& kernel_name(Index kernel) {
    const auto [known, added] = kernel_names_.try_emplace(profile_.kernels[kernel].name);
    if (added) known->second = short_name(profile_.strings[known->first], 48);
    return known->second;
  }

  void add_call(const PathStep& step, Span part) {
    const Call& call = profile_.calls[step.call];
    const Nanos compiling_ns = overlap_ns(compiling_[call.thread], part);
    const bool launches = call.kind == CallKind::kLaunch || call.kind == CallKind::kGraphLaunch;
    const auto charge = [&](const Key& key, Nanos ns) {
      if (ns == 0) return;
      Book& to = book(key);
      to.entry.time_ns += ns;
      if (key.kind != EntryKind::kLaunching) to.names[profile_.strings[call.name]] += ns;
    };
    charge({.kind = EntryKind::kCompiling, .place = line_of(call.stack)}, compiling_ns);
    charge({launches                      ? EntryKind::kLaunching
            : meets_display(call.variant) ? EntryKind::kDisplay
                                          : EntryKind::kOtherCalls},
           part.duration_ns() - compiling_ns);
  }

  // While a worker makes a batch, the thread runs all its other lines. Only the one that fetches
  // the batch waits for it.
  void add_input(const PathStep& step, Span part) {
    const auto& waits = in_.what_if.input_waits();
    const auto next = std::ranges::lower_bound(waits, step.end_ns, {}, &InputWait::start_ns);
    if (next == waits.begin()) return add_plain(EntryKind::kInput, part);
    const InputWait& wait = *std::prev(next);
    const ThreadSpan own{part, step.thread != kNone ? step.thread : wait.thread};
    if (!wait.blocked || own.thread != wait.thread) return add_pause(own, EntryKind::kInput);
    const Index stack = fetching_stacks()[&wait - waits.data()];
    stack == kNone ? add_unsampled_pause(own, EntryKind::kInput, wait)
                   : add_sampled_pause(own, EntryKind::kInput, stack, 0);
  }

  // By wait. Stacks are sampled, so a wait without one takes its thread's last, or else first.
  const std::vector<Index>& fetching_stacks() {
    if (!fetching_stacks_.empty()) return fetching_stacks_;
    const auto& waits = in_.what_if.input_waits();
    std::vector<Index> known(profile_.threads.size(), kNone);
    for (const InputWait& wait : waits) {
      if (known[wait.thread] == kNone) known[wait.thread] = wait.stack;
    }
    for (const InputWait& wait : waits) {
      if (wait.stack != kNone) known[wait.thread] = wait.stack;
      fetching_stacks_.push_back(known[wait.thread]);
    }
    return fetching_stacks_;
  }

  void add_own_pause(const ThreadSpan& part) {
    const Intervals& waits = gil_waits_[part.thread];
    Nanos from_ns = part.start_ns;
    for (auto wait = std::ranges::upper_bound(waits, from_ns, {}, &Span::end_ns);
         wait != waits.end() && wait->start_ns < part.end_ns; ++wait) {
      if (wait->start_ns > from_ns)
        add_pause({{from_ns, wait->start_ns}, part.thread}, EntryKind::kHostCode);
      from_ns = std::min(wait->end_ns, part.end_ns);
      add_plain(EntryKind::kWaitingForGil, {std::max(wait->start_ns, part.start_ns), from_ns});
    }
    if (from_ns < part.end_ns)
      add_pause({{from_ns, part.end_ns}, part.thread}, EntryKind::kHostCode);
  }

  // It goes by the range around `where`, and by the line that the thread comes to next.
  void add_unsampled_pause(const ThreadSpan& part, EntryKind kind, const ThreadSpan& where) {
    const Range* const range = in_.places.range_around(where);
    Key key{.kind = kind, .place = user_line(profile_, in_.places.next_stack(where))};
    if (range != nullptr) key.range = without_numbers(profile_.strings[range->name]);
    Book& to = book(key);
    to.entry.time_ns += part.duration_ns();
    to.entry.spans.push_back(part);
    if (range == nullptr) return;
    to.names[range->kind == RangeKind::kAnnotation ? key.range : profile_.strings[range->name]] +=
        part.duration_ns();
  }

  void add_sampled_pause(const ThreadSpan& part, EntryKind usual, Index stack,
                         double recorder_share) {
    const FrameFacts facts = profile_.facts_of(stack);
    const EntryKind kind = facts.collects    ? EntryKind::kCollecting
                           : facts.compiles  ? EntryKind::kCompiling
                           : facts.in_loader ? EntryKind::kInput
                                             : usual;
    const Index frame = facts.collects ? kNone : in_.places.host_only_frame(stack);
    LedgerEntry& entry = book({.kind = kind, .frame = frame}).entry;
    entry.time_ns += part.duration_ns();
    entry.recorder_ns += recorder_share * static_cast<double>(part.duration_ns());
    entry.stacks[stack] += static_cast<double>(part.duration_ns());
    if (entry.spans.empty() || entry.spans.back().end_ns != part.start_ns)
      entry.spans.push_back(part);
    entry.spans.back().end_ns = part.end_ns;
  }

  void add_pause(const ThreadSpan& part, EntryKind usual) {
    const std::vector<HostPart> parts = in_.places.parts_of(part);
    if (parts.empty()) add_unsampled_pause(part, usual, part);
    for (const HostPart& own : parts)
      add_sampled_pause(own, usual, own.sample->stack, own.sample->recorder_share);
  }

  // Goes inwards for as long as one function has nearly all the time, but not out of the user's
  // code.
  void name_after_frame(LedgerEntry& entry) const {
    for (bool deeper = true; std::exchange(deeper, false);) {
      const bool in_users = profile_.frames[entry.frame].facts.users;
      for (const auto& [callee, ns] : callees_of(profile_, entry.frame, entry.stacks)) {
        const Frame& inner = profile_.frames[callee];
        if (ns < kNearlyAll * static_cast<double>(entry.time_ns) || inner.source.line == 0 ||
            (in_users && !inner.facts.users))
          continue;
        entry.frame = callee;
        deeper = true;
      }
    }
    const Frame& frame = profile_.frames[entry.frame];
    constexpr std::string_view kLocal = "<locals>.";
    entry.name = profile_.strings[frame.function];
    if (const auto at = entry.name.rfind(kLocal); at != entry.name.npos)
      entry.name.erase(0, at + kLocal.size());
    const auto users = user_line(profile_, entry.frame);
    const bool own_line = entry.kind == EntryKind::kHostCode ? frame.source.line > 0 : !users;
    entry.place = own_line ? frame.source : users;
  }

  const LedgerSources& in_;
  const Profile& profile_;
  std::vector<Index> chain_of_;                   // By work.
  std::vector<Intervals> compiling_, gil_waits_;  // By thread.
  const bool paced_ = std::ranges::any_of(profile_.calls, [](auto& call) { return call.paced; });
  std::map<Key, Book> books_;
  std::vector<Index> fetching_stacks_;
  std::unordered_map<Index, std::optional<SourceLine>> lines_;  // By stack.
  std::vector<std::optional<SourceLine>> kernel_lines_;
  std::unordered_map<Index, std::optional<double>> chain_shares_;
  std::unordered_map<StringId, std::string> kernel_names_;
};

// Of the GPUs of the process whose steps these are, and only where nearly all products have shapes.
void add_utilisation(const LedgerSources& in, Ledger& ledger) {
  const Profile& profile = in.profile;
  double products_ns = 0, priced_ns = 0, arithmetic_ns = 0, traffic_ns = 0;
  std::set<Index> devices;
  const auto first =
      std::ranges::lower_bound(profile.work, ledger.time.front().start_ns, {}, &GpuWork::start_ns);
  for (auto i = static_cast<Index>(first - profile.work.begin());
       i < profile.work.size() && profile.work[i].start_ns < ledger.time.back().end_ns; ++i) {
    const GpuWork& work = profile.work[i];
    const Stream& stream = profile.streams[work.stream];
    if (work.kernel == kNone || stream.process != in.steps.process ||
        !contains(ledger.time, work.start_ns))
      continue;
    devices.insert(stream.device);
    traffic_ns += in.floors.traffic_ns(i).value_or(0);
    if (!is_product(profile.kernels[work.kernel].facts.kind)) continue;
    products_ns += static_cast<double>(work.duration_ns());
    if (const auto ns = in.floors.arithmetic_ns(i)) {
      arithmetic_ns += *ns;
      priced_ns += static_cast<double>(work.duration_ns());
    }
  }
  if (priced_ns == 0 || priced_ns < kNearlyAll * products_ns) return;
  const auto gpus = static_cast<double>(devices.size());
  ledger.flops_utilisation = ledger.share_of(arithmetic_ns / gpus);
  if (traffic_ns > 0) ledger.bandwidth_utilisation = ledger.share_of(traffic_ns / gpus);
}

}  // namespace

void LedgerEntry::absorb(const LedgerEntry& other) {
  if (other.time_ns > time_ns) frame = other.frame;
  time_ns += other.time_ns;
  recorder_ns += other.recorder_ns;
  spans.insert(spans.end(), other.spans.begin(), other.spans.end());
  std::ranges::sort(spans, {}, &Span::start_ns);
  for (const auto& [stack, ns] : other.stacks) stacks[stack] += ns;
}

std::string_view LedgerEntry::key() const {
  return kind == EntryKind::kKernels && kernels != KernelKind::kOther
             ? kKernelKindKeys[static_cast<std::size_t>(kernels)]
             : kEntryNames[static_cast<std::size_t>(kind)].first;
}

std::string_view LedgerEntry::label() const {
  return kind == EntryKind::kKernels ? key() : kEntryNames[static_cast<std::size_t>(kind)].second;
}

std::optional<double> floor_of(const Chain& chain, const Floors& floors) {
  if (chain.kind == ChainKind::kAttention) {
    double flops = 0;
    for (const Index work : chain.work) flops += floors.flops(work).value_or(0);
    const auto is_priced = [&](Index work) { return floors.flops(work).has_value(); };
    if (2 * std::ranges::count_if(chain.work, is_priced) < std::ssize(chain.work))
      return std::nullopt;
    return floors.product_ns(flops, chain.work.front(), chain.in_half);
  }
  std::optional<double> most;
  for (const Index work : chain.work) most = std::max(most, floors.traffic_ns(work));
  return most;
}

Ledger make_ledger(const LedgerSources& sources, StepKind of) {
  Ledger ledger;
  if (sources.profile.work.empty()) return ledger;
  choose_time(sources, of, ledger);
  if (ledger.time.empty()) return ledger;
  Bookkeeper keeper(sources);
  Nanos left_ns = total_ns(ledger.time);
  for (const PathStep& step : sources.what_if.critical_path(ledger.time)) {
    auto span = std::ranges::upper_bound(ledger.time, step.start_ns, {}, &Span::end_ns);
    for (; span != ledger.time.end() && span->start_ns < step.end_ns; ++span) {
      const Span part{std::max(span->start_ns, step.start_ns), std::min(span->end_ns, step.end_ns)};
      keeper.add(step, part);
      left_ns -= part.duration_ns();
    }
  }
  keeper.add_plain(EntryKind::kUnknown, {0, left_ns});
  ledger.entries = std::move(keeper).finish();
  add_utilisation(sources, ledger);
  return ledger;
}

}  // namespace gpuwhy
