// What the names of files, libraries and functions tell.
#pragma once

#include <optional>
#include <string>

#include "catalog/facts.h"
#include "catalog/words.h"

namespace gpuwhy {

// A frame of this file stands for Python's garbage collector.
constexpr std::string_view kCollectorFile = "<gc>";

// nvcc gives each kernel a host function of its name and line, which only calls a stub.
bool stands_in_for_kernel(std::string_view function, std::string_view callee);

// Of one frame alone, whatever its callers.
FrameFacts frame_facts_by_name(std::string_view file, std::string_view library, bool python);

// Whether a file of source is part of a toolkit or of an installed package.
bool is_installed(std::string_view file);

bool is_interpreter(std::string_view library);
bool is_triton_line(std::string_view file, std::string_view text);

// The class of a PyTorch module, where a frame is its forward(). Otherwise empty.
std::string module_of(std::string_view function, std::string_view file,
                      std::string_view callers_file);

// A native frame that is one of PyTorch's operators, or a call into one of NVIDIA's libraries.
struct EntryPoint {
  std::string name;
  std::string_view library;
};
std::optional<EntryPoint> entry_point(std::string_view function, std::string_view library_path);

// Loaders name ranges as they do files.
constexpr std::string_view kLoaderWords =
    "dataloader dataloaders dataloading dataload loaddata loadingdata loadbatch getbatch nextbatch "
    "fetchbatch";
bool says_only_loader(const Words& name);

}  // namespace gpuwhy
