#include <fmt/format.h>

#include <algorithm>
#include <cmath>
#include <set>

#include "base/units.h"
#include "present/diff/diff_output.h"
#include "present/diff/wording.h"
#include "present/readings_text.h"

namespace gpuwhy {
namespace {

// A cause, or a kernel without a verdict, gets a row from this share of the time on.
constexpr double kWorthARow = 0.01;

using Side = std::optional<ItemSide>;
using Changes = std::vector<const ItemChange*>;

// Regressions first.
Changes in_order(const ItemChanges& items) {
  Changes ordered;
  for (const ItemChange& item : items.each) ordered.push_back(&item);
  std::ranges::stable_partition(ordered, &ItemChange::regression);
  return ordered;
}

std::string verdict_counts(const Changes& items) {
  std::string text;
  for (const std::string_view verdict :
       {"slower", "faster", "same", "unclear", "not timed", "new", "gone"}) {
    const auto count = std::ranges::count(items, verdict, [](auto* i) { return item_verdict(*i); });
    if (count == 0) continue;
    text += fmt::format("{}{} {}", text.empty() ? "" : ", ", count,
                        verdict == "same" ? "the same" : verdict);
  }
  return text.empty() ? "none." : text + ".";
}

std::string judged(const std::string& what, const Judgement& judgement) {
  return fmt::format("{} {} → {}, {}.", what, format_time(judgement.before),
                     format_time(judgement.after), verdict_text(judgement));
}

std::string step_word(const ProfileDiff& diff) { return diff.frames ? "frame" : "step"; }

std::string in_basis(const ProfileDiff& diff) {
  return diff.basis == Per::kStep ? "in a " + step_word(diff) : "in the run";
}

void add_frame_lines(const FrameChange& frames, std::vector<std::string>& lines) {
  const auto& [before, after] = frames;
  lines.push_back(fmt::format(
      "Frames a second {:.1f} → {:.1f}, median {} → {}, p99 {} → {}. Stutters {} in {} frames → {} "
      "in {}.",
      kSecond / before.mean_ns, kSecond / after.mean_ns, format_time(before.p50_ns),
      format_time(after.p50_ns), format_time(before.p99_ns), format_time(after.p99_ns),
      format_count(before.stutters), format_count(before.count), format_count(after.stutters),
      format_count(after.count)));
  const std::vector<std::string> changes = reading_changes(before.readings, after.readings);
  if (!changes.empty()) lines.push_back(fmt::format("{}.", fmt::join(changes, ", ")));
}

std::string conversion_text(const ConversionChange& change, const ProfileDiff& diff) {
  const double gain_ns = change.rest_before_ns - change.rest_after_ns;
  const auto time = format_time;
  if (change.after_ns == 0) {
    return fmt::format("Layout conversion is gone; it took {} {}.", time(change.before_ns),
                       in_basis(diff));
  }
  const std::string both =
      fmt::format("Layout conversion takes {} {}, against {} before", time(change.after_ns),
                  in_basis(diff), time(change.before_ns));
  if (gain_ns < 0.1 * change.rest_before_ns || change.rest_after_ns <= 0) return both + ".";
  const double own = change.rest_before_ns / change.rest_after_ns;
  const double whole =
      (change.rest_before_ns + change.before_ns) / (change.rest_after_ns + change.after_ns);
  if (whole >= own) return both + ".";
  return fmt::format(
      "{}, and eats part of the gain: the layers that convert compute {:.2f}x faster ({} → {}), "
      "but with conversion they gain {:.2f}x.",
      both, own, time(change.rest_before_ns), time(change.rest_after_ns), whole);
}

void add_summary(const ProfileDiff& diff, const KernelNames& names, DiffDocument& document) {
  std::vector<std::string>& lines = document.summary;
  const bool steps = diff.basis == Per::kStep;
  if (diff.wall)
    lines.push_back(judged(steps ? "Mean " + step_word(diff) : "Run after warm-up", *diff.wall));
  if (diff.kernel_time)
    lines.push_back(
        judged((diff.frames ? "GPU time " : "Kernel time ") + in_basis(diff) +
                   (diff.sums_compare || diff.one_kernel ? "" : ", scaled to equal repeats,"),
               *diff.kernel_time));
  if (!diff.wall_decides) std::ranges::reverse(lines);
  if (diff.frames) add_frame_lines(*diff.frames, lines);
  const auto& kernels = diff.kernels.each;
  const auto worst = std::ranges::find_if(kernels, [&](const ItemChange& kernel) {
    return diff.one_kernel ? kernel.judgement.has_value() : kernel.regression;
  });
  if (worst != kernels.end()) {
    const std::string was = names(worst->before->name), is = names(worst->after->name);
    lines.push_back(judged(was == is ? is : was + " → " + is + ":", *worst->judgement));
  }
  if (diff.conversion) lines.push_back(conversion_text(*diff.conversion, diff));
  if (const auto& peak = diff.memory;
      peak && (lines.empty() || peak->before_bytes != peak->after_bytes)) {
    lines.push_back(fmt::format("Peak memory {} → {}.", format_bytes(peak->before_bytes),
                                format_bytes(peak->after_bytes)));
  }
  if (lines.empty()) lines.push_back("Kernels: " + verdict_counts(in_order(diff.kernels)));
  add_gate_text(diff.gate, lines);
  document.headline = lines.front();
  lines.erase(lines.begin());
}

Table shares_table(const ProfileDiff& diff) {
  Table table{.title = "Where the GPU's time goes, " + in_basis(diff),
              .columns = {{"before", "Before", Unit::kNanos},
                          {"after", "After", Unit::kNanos},
                          {"added", "Change", Unit::kNumber},
                          {"cause", "Cause"}}};
  for (const ShareChange& share : diff.shares) {
    const double added_ns = share.after_ns - share.before_ns;
    if (std::abs(added_ns) < kWorthARow * std::max(diff.wall->before, diff.wall->after)) continue;
    table.rows.push_back(
        {share.before_ns, share.after_ns, signed_time(added_ns), cause_label(share.cause)});
  }
  return table;
}

bool stands_out(const ItemChange& item, const ProfileDiff& diff) {
  if (item.is(Verdict::kFaster) || item.is(Verdict::kSlower)) return true;
  if (!item.judgement && !item.reasons.empty()) return true;
  const bool moved = !item.judgement || (diff.sums_compare && item.launches_changed()) ||
                     std::abs(item.judgement->ratio.value - 1) >= diff.threshold;
  return item.share >= kWorthARow && moved;
}

// A quarter of the rows is kept for the largest changes in each direction.
std::set<const ItemChange*> worth_rows(const ProfileDiff& diff, const Changes& items,
                                       std::size_t most) {
  std::set<const ItemChange*> kept;
  const auto keep = [&](std::size_t count, auto test) {
    for (const ItemChange* item : items) {
      if (count == 0 || kept.size() == most) break;
      if (!test(item)) continue;
      kept.insert(item);
      count -= 1;
    }
  };
  for (const Verdict verdict : {Verdict::kSlower, Verdict::kFaster}) {
    keep(most / 4, [&](const ItemChange* item) { return item->is(verdict); });
  }
  keep(most, [&](const ItemChange* item) { return diff.one_kernel || stands_out(*item, diff); });
  return kept;
}

// The rest are counted in a remark.
Changes choose(const ProfileDiff& diff, const ItemChanges& items, std::size_t most, Table& table) {
  const Changes ordered = in_order(items);
  const std::set<const ItemChange*> kept = worth_rows(diff, ordered, most);
  Changes chosen, others;
  for (const ItemChange* item : ordered) {
    (most == 0 || kept.contains(item) ? chosen : others).push_back(item);
  }
  if (!others.empty())
    table.remarks.push_back((chosen.empty() ? "" : "Not shown: ") + verdict_counts(others));
  return chosen;
}

Cell of_side(const Side& side, double ItemSide::*member) {
  return side && side->launch_ns > 0 ? Cell(*side.*member) : Cell();
}

Cell ratio_cell(const ItemChange& item) {
  return item.judgement ? Cell(change_text(item.judgement->ratio.value)) : Cell();
}

Table kernels_table(const ProfileDiff& diff, const KernelNames& names, std::size_t most) {
  Table table{.title = "Kernels, one launch",
              .columns = {{"before", "Before", Unit::kNanos},
                          {"after", "After", Unit::kNanos},
                          {"change", "Change", Unit::kNumber},
                          {"range", "Range", Unit::kNumber},
                          {"added", diff.basis == Per::kStep ? "A " + step_word(diff) : "In all",
                           Unit::kNumber},
                          {"verdict", "Verdict"},
                          {"name", "Kernel"},
                          {"why", "Why"}}};
  std::map<std::string, int> shapes;
  for (const ItemChange& kernel : diff.kernels.each) shapes[kernel.either().name] += 1;
  for (const ItemChange* kernel : choose(diff, diff.kernels, most, table)) {
    const ItemSide& side = kernel->either();
    std::string why = why_text(diff, *kernel, names);
    if (why.empty() && shapes[side.name] > 1) why = side.shape;
    const bool summed = !kernel->by_launch && kernel->judgement;
    if (summed) why += (why.empty() ? "" : "; ") + std::string("times are sums");
    const auto shown = summed ? &ItemSide::time_ns : &ItemSide::launch_ns;
    table.rows.push_back(
        {of_side(kernel->before, shown), of_side(kernel->after, shown), ratio_cell(*kernel),
         kernel->judgement ? Cell(range_text(kernel->judgement->ratio)) : Cell(),
         !diff.kernel_time || !diff.sums_compare || side.time_ns == 0
             ? Cell()
             : Cell(signed_time(kernel->added_ns())),
         item_verdict(*kernel), names(side.name), why.empty() ? Cell() : Cell(why)});
  }
  return table;
}

Table layers_table(const ProfileDiff& diff, std::size_t most) {
  Table table{.title = "Layers, " + in_basis(diff),
              .columns = {{"before", "Before", Unit::kNanos},
                          {"after", "After", Unit::kNanos},
                          {"change", "Change", Unit::kNumber},
                          {"verdict", "Verdict"},
                          {"conversion", "Converting", Unit::kNumber},
                          {"name", "Layer"}}};
  for (const ItemChange* layer : choose(diff, diff.layers, most, table)) {
    const double first = layer->before.value_or(ItemSide{}).conversion_ns;
    const double second = layer->after.value_or(ItemSide{}).conversion_ns;
    const auto time = [](double ns) { return ns > 0 ? format_time(ns) : "0"; };
    const auto shown =
        layer->by_launch && layer->judgement ? &ItemSide::launch_ns : &ItemSide::time_ns;
    table.rows.push_back({of_side(layer->before, shown), of_side(layer->after, shown),
                          ratio_cell(*layer), item_verdict(*layer),
                          first + second > 0 ? Cell(time(first) + " → " + time(second)) : Cell(),
                          layer->either().name + " " + layer->either().shape +
                              (shown == &ItemSide::launch_ns ? " (one call)" : "")});
  }
  return table;
}

Table findings_table(const ProfileDiff& diff, const KernelNames& names, std::size_t most) {
  Table table{
      .title = "Findings",
      .columns = {{"fate", "Fate"}, {"title", "Finding"}, {"name", "Kernel"}, {"why", "Saving"}}};
  std::size_t went_from_the_whole = 0;
  for (const FindingChange& change : diff.findings) {
    if (most > 0 && table.rows.size() == most) break;
    const FindingSummary& finding = change.finding;
    went_from_the_whole += change.obtained_ns && finding.per == Per::kStep ? 1 : 0;
    table.rows.push_back({fate_name(change.fate), finding.title,
                          finding.kernel.empty() ? Cell() : Cell(names(finding.kernel)),
                          saving_text(change)});
  }
  if (went_from_the_whole > 0) {
    table.remarks.emplace_back(
        "Obtained is the change of the whole step, by all fixes, without the cost of recording.");
  }
  if (table.rows.size() < diff.findings.size()) {
    table.remarks.push_back(
        fmt::format("Not shown: {}.", diff.findings.size() - table.rows.size()));
  }
  return table;
}

}  // namespace

DiffDocument diff_document(const ProfileDiff& diff, std::size_t most_rows) {
  const KernelNames names(diff);
  DiffDocument document{subject_text(diff.before, diff.after), diff.gate};
  add_summary(diff, names, document);
  document.tables = {shares_table(diff), findings_table(diff, names, most_rows),
                     layers_table(diff, most_rows), kernels_table(diff, names, most_rows)};
  std::erase_if(document.tables,
                [](const Table& t) { return t.rows.empty() && t.remarks.empty(); });
  document.notes = diff.notes;
  return document;
}

}  // namespace gpuwhy
