#include "rules/program/library_kernels.h"

#include <algorithm>

#include "analysis/layers/sites.h"
#include "base/names.h"

namespace gpuwhy {

LibraryKernels::LibraryKernels(const Profile& profile)
    : profile_(profile), traits_(kernel_traits(profile)), totals_(kernel_totals(profile)) {
  std::erase_if(totals_, [&](const KernelTotal& total) {
    return !total.time_ns ||
           is_communication_kernel(profile.strings[profile.kernels[total.kernel].name]);
  });
  for (const KernelTotal& total : totals_) time_ns_ += *total.time_ns;
}

KernelSet LibraryKernels::where(
    const std::function<bool(const KernelTraits&, const std::string&)>& keep) const {
  KernelSet set;
  for (const KernelTotal& total : totals_) {
    if (!keep(traits_[total.kernel], profile_.strings[profile_.kernels[total.kernel].name]))
      continue;
    set.kernels.push_back(total.kernel);
    set.launches += total.launches;
    set.time_ns += *total.time_ns;
  }
  return set;
}

bool LibraryKernels::ran(std::string_view part_of_name) const {
  return where([&](auto&, auto& name) { return name.find(part_of_name) != name.npos; }).launches >
         0;
}

std::vector<Index> LibraryKernels::work_of(const KernelSet& set) const {
  std::vector<bool> wanted(profile_.kernels.size());
  for (const Index kernel : set.kernels) wanted[kernel] = true;
  std::vector<Index> work;
  for (Index i = 0; i < profile_.work.size(); ++i) {
    if (profile_.work[i].kernel != kNone && wanted[profile_.work[i].kernel]) work.push_back(i);
  }
  return work;
}

std::optional<std::string> LibraryKernels::main_layer(const KernelSet& set) const {
  if (profile_.ranges.empty()) return std::nullopt;
  const Sites sites = find_sites(profile_);
  std::map<std::pair<std::string_view, std::string_view>, Nanos> times_ns;
  for (const Index i : work_of(set)) {
    const Site& site = sites.all[sites.of_work[i]];
    if (!site.shapes.empty()) times_ns[{site.name, site.shapes}] += profile_.work[i].duration_ns();
  }
  if (times_ns.empty()) return std::nullopt;
  const auto most =
      std::ranges::max_element(times_ns, {}, [](auto& entry) { return entry.second; });
  return std::string(most->first.first) + " on " + std::string(most->first.second);
}

void LibraryKernels::locate(const KernelSet& set, Finding& finding) const {
  Blame blame;
  for (const Index i : work_of(set)) {
    const GpuWork& work = profile_.work[i];
    if (work.call != kNone)
      blame.charge(profile_.calls[work.call].stack, static_cast<double>(work.duration_ns()));
  }
  finding.location = blame.location(profile_);
  const std::vector<Index> longest = work_of({{set.kernels.front()}});
  if (!longest.empty()) finding.example = profile_.work[longest[longest.size() / 2]];
}

}  // namespace gpuwhy
