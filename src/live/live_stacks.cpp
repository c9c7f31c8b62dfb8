#include "live/live_stacks.h"

#include <ranges>

#include "base/names.h"
#include "catalog/calls.h"
#include "catalog/frames.h"
#include "import/recording/native_symbols.h"

namespace gpuwhy {

TakenStack stack_in(const format::Chunk& chunk, format::StackId id) {
  const auto text = [&](format::Text number) {
    return number == 0 ? "" : chunk.strings[number - 1];
  };
  TakenStack stack;
  for (; id != 0; id = chunk.frames[id - 1].caller) {
    const format::Frame& frame = chunk.frames[id - 1];
    if (frame.library != 0) {
      stack.native.push_back({text(frame.library), frame.address});
    } else {
      stack.python.push_back({text(frame.function), text(frame.file), "", frame.line});
    }
  }
  return stack;
}

std::vector<LiveStack> with_names(const std::vector<TakenStack>& stacks) {
  std::map<std::string, CodePlaces> libraries;
  for (const TakenStack& stack : stacks) {
    for (const CodeAddress& frame : stack.native) libraries[frame.library][frame.address];
  }
  const Nanos deadline_ns = monotonic_ns() + 5 * kSecond;
  for (auto& [path, places] : libraries)
    look_up_places(path, places, is_installed(path) || is_interpreter(path) ? 0 : deadline_ns);

  std::vector<LiveStack> named;
  for (const TakenStack& stack : stacks) {
    LiveStack& frames = named.emplace_back();
    for (const CodeAddress& frame : stack.native) {
      if (!stack.python.empty() && is_interpreter(frame.library)) break;
      const std::vector<CodePlace>& places = libraries[frame.library][frame.address];
      if (places.empty()) frames.push_back({.library = frame.library});
      for (const CodePlace& place : std::views::reverse(places))
        frames.push_back(
            {bare_name(demangle(place.function)), place.file, frame.library, place.line});
    }
    frames.insert(frames.end(), stack.python.begin(), stack.python.end());
  }
  return named;
}

bool LiveFrame::is_cuda_call() const {
  return function.starts_with("cu") && !library.empty() &&
         classify_call(function) != CallKind::kOther;
}

const LiveFrame* users_frame(const LiveStack& stack) {
  std::string_view callee;
  for (const LiveFrame& frame : stack) {
    if (frame_facts_by_name(frame.file, frame.library, frame.library.empty()).users &&
        !stands_in_for_kernel(frame.function, callee))
      return &frame;
    callee = frame.function;
  }
  return nullptr;
}

}  // namespace gpuwhy
