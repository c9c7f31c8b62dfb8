#pragma once

#include <cstdint>
#include <functional>
#include <string>
#include <string_view>

#include "format/records.h"

namespace gpuwhy::collector {

format::Process describe_this_process();

std::uint32_t this_tid();

// Empty once the thread has gone.
std::string thread_name(std::uint32_t tid);

// Up to the first megabyte of a file. Throws std::system_error.
std::string read_start_of(const std::string& path);

// With no lock and no allocation, so at any point of the program's end.
void write_to_stderr(std::string_view text) noexcept;

// A detached thread with every signal blocked, so that the program's signals go to its own.
void start_own_thread(const char* name, std::function<void()> body);
bool is_own_thread(std::uint32_t tid);
bool on_own_thread();

}  // namespace gpuwhy::collector
