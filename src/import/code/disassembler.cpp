// nvdisasm takes half a second to start, whatever it is given. So functions from any number of
// cubins are joined into a few runs of bare machine code, one for each core.
#include "import/code/disassembler.h"

#include <fcntl.h>
#include <fmt/core.h>
#include <poll.h>
#include <signal.h>
#include <spawn.h>
#include <sys/mman.h>
#include <sys/wait.h>
#include <unistd.h>

#include <array>
#include <charconv>
#include <span>

#include "base/file.h"
#include "base/parallel.h"
#include "import/code/sass_text.h"

namespace gpuwhy {
namespace {

constexpr Nanos kTimeLimit = 60 * kSecond;
constexpr std::size_t kLeastBatchBytes = 128 << 10;  // A third of the time of a start.

using Batch = std::span<Listing* const>;

// All that comes through a pipe, or nothing where it is still open at the deadline.
std::optional<std::string> read_until(const File& pipe, Nanos deadline_ns) {
  std::string text;
  std::array<char, 1 << 16> buffer;
  for (Nanos left_ns = 0; (left_ns = deadline_ns - monotonic_ns()) > 0;) {
    pollfd waited{.fd = pipe.descriptor(), .events = POLLIN};
    if (poll(&waited, 1, static_cast<int>(left_ns / kMillisecond) + 1) <= 0) continue;
    const auto count = read(pipe.descriptor(), buffer.data(), buffer.size());
    if (count == 0) return text;
    if (count > 0) text.append(buffer.data(), count);
  }
  return std::nullopt;
}

struct Disassembler {
  std::string program;
  Nanos deadline_ns;

  // What it prints for this code, or nothing where it fails.
  std::optional<std::string> run(std::string_view code, const std::string& target) const {
    const File input(memfd_create("code", MFD_CLOEXEC));
    int ends[2];
    if (monotonic_ns() > deadline_ns || !input || pipe2(ends, O_CLOEXEC) != 0) return std::nullopt;
    const File output(ends[0]);
    File childs_end(ends[1]);
    input.write(code);

    posix_spawn_file_actions_t actions;
    posix_spawn_file_actions_init(&actions);
    posix_spawn_file_actions_adddup2(&actions, input.descriptor(), STDIN_FILENO);
    posix_spawn_file_actions_adddup2(&actions, childs_end.descriptor(), STDOUT_FILENO);
    posix_spawn_file_actions_addopen(&actions, STDERR_FILENO, "/dev/null", O_WRONLY, 0);
    const char* arguments[] = {program.c_str(), "--binary",        target.c_str(),
                               "--no-dataflow", "/proc/self/fd/0", nullptr};
    pid_t child = 0;
    const int error = posix_spawnp(&child, program.c_str(), &actions, nullptr,
                                   const_cast<char**>(arguments), environ);
    posix_spawn_file_actions_destroy(&actions);
    childs_end = File();
    if (error != 0) return std::nullopt;

    const auto text = read_until(output, deadline_ns);
    if (!text) kill(child, SIGKILL);
    int status = 0;
    while (waitpid(child, &status, 0) < 0 && errno == EINTR) {
    }
    return status == 0 ? text : std::nullopt;
  }
};

// Lines read "/*00d0*/  @P0 BRA 0x4f0 ;".
void share_out(std::string_view text, Batch batch) {
  for (Listing* listing : batch) {
    listing->sass.resize(listing->code.size() / listing->instruction_bytes());
  }
  std::uint64_t start = 0;
  auto owner = batch.begin();
  for (std::size_t at = 0; (at = text.find(" /*", at)) != text.npos;) {
    at += 3;
    const auto line = text.substr(at, text.find('\n', at) - at);
    std::uint64_t address = 0;
    const char* after = std::from_chars(line.begin(), line.end(), address, 16).ptr;
    const std::string_view rest(after, line.end());
    if (after == line.begin() || !rest.starts_with("*/") || address < start) continue;
    while (owner != batch.end() && address >= start + (*owner)->code.size()) {
      start += (*owner++)->code.size();
    }
    if (owner == batch.end()) return;
    const auto position = (address - start) / (*owner)->instruction_bytes();
    if (position < (*owner)->sass.size())
      (*owner)->sass[position] = plain_sass(rest.substr(2), start);
  }
}

// One instruction that nvdisasm does not know fails its whole run, so the halves are tried apart.
void disassemble_batch(const Disassembler& tool, Batch batch) {
  // From Hopper on, the "a" targets have all of a chip's instructions.
  const int architecture = batch.front()->architecture;
  const auto target = fmt::format("SM{}{}", architecture, architecture >= 90 ? "a" : "");
  std::string code;
  for (const Listing* listing : batch) code += listing->code;
  if (const auto text = tool.run(code, target)) return share_out(*text, batch);
  if (batch.size() == 1) return;
  disassemble_batch(tool, batch.first(batch.size() / 2));
  disassemble_batch(tool, batch.subspan(batch.size() / 2));
}

std::vector<Batch> batches_of(const std::vector<Listing*>& by_architecture) {
  std::size_t total_bytes = 0;
  for (const Listing* listing : by_architecture) total_bytes += listing->code.size();
  const std::size_t enough_bytes = std::max(kLeastBatchBytes, total_bytes / usable_cores());
  std::vector<Batch> batches;
  for (Batch rest(by_architecture); !rest.empty(); rest = rest.subspan(batches.back().size())) {
    std::size_t count = 0;
    for (std::size_t bytes = 0; count < rest.size() && bytes < enough_bytes &&
                                rest[count]->architecture == rest[0]->architecture;) {
      bytes += rest[count++]->code.size();
    }
    batches.push_back(rest.first(count));
  }
  return batches;
}

}  // namespace

void disassemble(const std::vector<Listing*>& listings) {
  std::vector<Listing*> wanted = listings;
  std::erase_if(wanted, [](const Listing* one) { return !one->sass.empty() || one->code.empty(); });
  if (wanted.empty()) return;
  const Disassembler tool{find_nvdisasm(), monotonic_ns() + kTimeLimit};
  if (tool.program.empty()) return;
  std::ranges::stable_sort(wanted, {}, &Listing::architecture);
  const auto batches = batches_of(wanted);
  for_each_in_parallel(batches.size(), [&](std::size_t i) { disassemble_batch(tool, batches[i]); });
}

}  // namespace gpuwhy
