// Both programs take: FAULT FRAMES SIDE ROUNDS HOST_MICROSECONDS [COMPUTE_ROUNDS].
#pragma once

#include <chrono>
#include <cstdint>
#include <cstdio>
#include <cstdlib>
#include <string>

struct Options {
  explicit Options(char** words)
      : fault(words[1]),
        frames(std::stoi(words[2])),
        side(std::stoi(words[3])),
        rounds(std::stoi(words[4])),
        host_us(std::stoi(words[5])),
        compute_rounds(words[6] != nullptr ? std::stoi(words[6]) : rounds) {}

  std::uint64_t patience_ns() const { return fault == "poll" ? 0 : UINT64_MAX; }

  std::string fault;
  int frames, side, rounds, host_us, compute_rounds;
};

inline double now_ns() {
  return std::chrono::duration<double, std::nano>(
             std::chrono::steady_clock::now().time_since_epoch())
      .count();
}

[[gnu::noinline]] inline void simulate(int microseconds) {
  for (const double end_ns = now_ns() + 1e3 * microseconds; now_ns() < end_ns;) {
  }
}

inline void require(bool holds, const char* what) {
  if (holds) return;
  std::fprintf(stderr, "%s failed\n", what);
  std::exit(1);
}
