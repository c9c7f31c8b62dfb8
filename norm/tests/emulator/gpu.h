// The names of src/kernel/gpu.cuh, for a CPU.
#pragma once

#include <vector_types.h>

#include <cmath>
#include <cstddef>
#include <cstdint>

#define NORM_DEVICE inline
#define NORM_UNROLL
#define NORM_ROLLED

namespace gpuwhy::norm::gpu {

int thread();
int block_x();
int block_y();
char* shared_memory();

void block_barrier();
float swap_in_warp(float value, int away);
unsigned grid_arrive();
void grid_wait(unsigned token);
void arrive_at_cluster();
void cluster_wait();
void before_retry();

void queue_copy(void* to, const void* from, std::size_t bytes);
void close_copy_group();
void wait_for_oldest_group(int groups);

void store(void* to, const uint4& value, bool wanted);
void load_from_cluster(std::uint64_t& bits, const std::uint64_t* local, int block, bool wanted);

template <bool kPublish>
void cluster_arrive() {
  arrive_at_cluster();
}

template <class Word>
void start_copy(Word* to, const void* from, bool wanted) {
  if (wanted) queue_copy(to, from, sizeof(Word));
}

inline void start_last_copy(uint4* to, const void* from, bool wanted) {
  start_copy(to, from, wanted);
}
// Reads, so that a sanitizer sees an address outside the tensor.
inline void prefetch(const void* from) { (void)+*static_cast<const volatile char*>(from); }
inline void store_last(void* to, const uint4& value, bool wanted) { store(to, value, wanted); }
inline void shared_to_registers(uint4& to, const uint4* from) { to = *from; }
inline void registers_to_shared(uint4* to, const uint4& from) { *to = from; }
inline void store_for_grid(std::uint64_t* to, std::uint64_t bits) { *to = bits; }
inline void load_from_grid(std::uint64_t& bits, const std::uint64_t* from, bool wanted) {
  if (wanted) bits = *from;
}
inline void add_one(std::int64_t* counter) { ++*counter; }
inline float larger_or_nan(float value, float floor) { return value < floor ? floor : value; }
inline float divide(float a, float b) { return a * (1 / b); }
inline float inverse_root(float value) { return 1 / std::sqrt(value); }
inline float rough_tanh(float value) { return std::tanh(value); }
inline float sigmoid(float value) { return 1 / (1 + std::exp(-value)); }

}  // namespace gpuwhy::norm::gpu
