// All that the kernels ask of the hardware. tests/emulator/gpu.h has the same names for a CPU.
#pragma once

#include <cooperative_groups.h>

#include <cstdint>

#include "geometry.h"

#define NORM_DEVICE __device__ __forceinline__
#define NORM_UNROLL _Pragma("unroll")
#define NORM_ROLLED _Pragma("unroll 1")
#define NORM_IF(operand, instruction) \
  "{ .reg .pred p; setp.ne.b32 p, " operand ", 0; @p " instruction "; }"

namespace gpuwhy::norm::gpu {

// Warps count backwards. The hardware's first, which arrives at the grid's barrier for all, then
// has the fewest rows.
NORM_DEVICE int thread() { return threadIdx.x ^ (kThreads - 32); }
NORM_DEVICE int block_x() { return blockIdx.x; }
NORM_DEVICE int block_y() { return blockIdx.y; }
NORM_DEVICE void block_barrier() { __syncthreads(); }

NORM_DEVICE float swap_in_warp(float value, int away) { return __shfl_xor_sync(~0u, value, away); }

NORM_DEVICE char* shared_memory() {
  extern __shared__ __align__(128) char bytes[];
  return bytes;
}

NORM_DEVICE unsigned shared_address(const void* pointer) {
  return static_cast<unsigned>(__cvta_generic_to_shared(pointer));
}

// As assembly, so that the compiler cannot turn a choice among registers into an indexed array.
NORM_DEVICE void shared_to_registers(uint4& to, const uint4* from) {
  asm volatile("ld.shared.v4.u32 {%0, %1, %2, %3}, [%4];"
               : "=r"(to.x), "=r"(to.y), "=r"(to.z), "=r"(to.w)
               : "r"(shared_address(from))
               : "memory");
}

NORM_DEVICE void registers_to_shared(uint4* to, const uint4& from) {
  asm volatile("st.shared.v4.u32 [%0], {%1, %2, %3, %4};" ::"r"(shared_address(to)), "r"(from.x),
               "r"(from.y), "r"(from.z), "r"(from.w)
               : "memory");
}

// Copies from global to shared memory take no registers, and the 16-byte ones no room in L1.
// Before Ampere they are a load and a store. The condition is a predicate and never a branch.
template <class Word>
NORM_DEVICE void start_copy(Word* to, const void* from, bool wanted) {
#if __CUDA_ARCH__ >= 800
  if constexpr (sizeof(Word) == 16) {
    asm volatile(NORM_IF("%2", "cp.async.cg.shared.global [%0], [%1], 16")
                 :
                 : "r"(shared_address(to)), "l"(from), "r"(int{wanted})
                 : "memory");
  } else {
    asm volatile(NORM_IF("%2", "cp.async.ca.shared.global [%0], [%1], %3")
                 :
                 : "r"(shared_address(to)), "l"(from), "r"(int{wanted}), "n"(sizeof(Word))
                 : "memory");
  }
#else
  if (wanted) *to = *static_cast<const Word*>(from);
#endif
}

// Marks the lines as the first that L2 should give up.
NORM_DEVICE void start_last_copy(uint4* to, const void* from, bool wanted) {
#if __CUDA_ARCH__ >= 800
  std::uint64_t policy;
  asm("createpolicy.fractional.L2::evict_first.b64 %0, 1.0;" : "=l"(policy));
  asm volatile(NORM_IF("%2", "cp.async.cg.shared.global.L2::cache_hint [%0], [%1], 16, %3")
               :
               : "r"(shared_address(to)), "l"(from), "r"(int{wanted}), "l"(policy)
               : "memory");
#else
  start_copy(to, from, wanted);
#endif
}

NORM_DEVICE void prefetch(const void* from) {
  asm volatile("prefetch.global.L2 [%0];" ::"l"(from) : "memory");
}

NORM_DEVICE void close_copy_group() {
#if __CUDA_ARCH__ >= 800
  asm volatile("cp.async.commit_group;" ::: "memory");
#endif
}

// Of the last `groups`. The instruction takes a constant, and waiting for more is merely slower.
NORM_DEVICE void wait_for_oldest_group(int groups) {
#if __CUDA_ARCH__ >= 800
  asm volatile("cp.async.wait_group 5;" ::: "memory");
  if (groups < 6) asm volatile("cp.async.wait_group 3;" ::: "memory");
  if (groups < 4) asm volatile("cp.async.wait_group 0;" ::: "memory");
#endif
}

NORM_DEVICE void store(void* to, const uint4& value, bool wanted) {
  asm volatile(NORM_IF("%5", "st.global.v4.u32 [%0], {%1, %2, %3, %4}")
               :
               : "l"(to), "r"(value.x), "r"(value.y), "r"(value.z), "r"(value.w), "r"(int{wanted})
               : "memory");
}

NORM_DEVICE void store_last(void* to, const uint4& value, bool wanted) {
  asm volatile(NORM_IF("%5", "st.global.cs.v4.u32 [%0], {%1, %2, %3, %4}")
               :
               : "l"(to), "r"(value.x), "r"(value.y), "r"(value.z), "r"(value.w), "r"(int{wanted})
               : "memory");
}

// Eight bytes that other blocks see whole or not at all.
NORM_DEVICE void store_for_grid(std::uint64_t* to, std::uint64_t bits) {
  asm volatile("st.relaxed.gpu.global.u64 [%0], %1;" ::"l"(to), "l"(bits) : "memory");
}

NORM_DEVICE void load_from_grid(std::uint64_t& bits, const std::uint64_t* from, bool wanted) {
  asm volatile(NORM_IF("%2", "ld.relaxed.gpu.global.u64 %0, [%1]")
               : "+l"(bits)
               : "l"(from), "r"(int{wanted})
               : "memory");
}

NORM_DEVICE void before_retry() {}

NORM_DEVICE unsigned grid_arrive() { return cooperative_groups::this_grid().barrier_arrive(); }

NORM_DEVICE void grid_wait(unsigned token) {
  cooperative_groups::this_grid().barrier_wait(static_cast<unsigned&&>(token));
}

// With `kPublish`, the cluster sees this thread's earlier writes to shared memory once it has
// waited. A fence for all memory would take a trip to L2.
template <bool kPublish>
NORM_DEVICE void cluster_arrive() {
#if __CUDA_ARCH__ >= 900
#if __CUDACC_VER_MAJOR__ * 100 + __CUDACC_VER_MINOR__ >= 1208
  if (kPublish) asm volatile("fence.release.sync_restrict::shared::cta.cluster;" ::: "memory");
#else
  if (kPublish) asm volatile("fence.acq_rel.cluster;" ::: "memory");
#endif
  asm volatile("barrier.cluster.arrive.relaxed;" ::: "memory");
#endif
}

NORM_DEVICE void cluster_wait() {
#if __CUDA_ARCH__ >= 900
  asm volatile("barrier.cluster.wait.acquire;" ::: "memory");
#endif
}

// What lies at a shared address in another block of the cluster.
NORM_DEVICE void load_from_cluster(std::uint64_t& bits, const std::uint64_t* local, int block,
                                   bool wanted) {
#if __CUDA_ARCH__ >= 900
  unsigned remote;
  asm("mapa.shared::cluster.u32 %0, %1, %2;"
      : "=r"(remote)
      : "r"(shared_address(local)), "r"(block));
  asm volatile(NORM_IF("%2", "ld.shared::cluster.u64 %0, [%1]")
               : "+l"(bits)
               : "r"(remote), "r"(int{wanted})
               : "memory");
#endif
}

// An atomic whose result nobody waits for, where a load would stall the block for a trip to DRAM.
NORM_DEVICE void add_one(std::int64_t* counter) {
  atomicAdd(reinterpret_cast<unsigned long long*>(counter), 1ull);
}

NORM_DEVICE float larger_or_nan(float value, float floor) {
#if __CUDA_ARCH__ >= 800
  asm("max.NaN.f32 %0, %0, %1;" : "+f"(value) : "f"(floor));
  return value;
#else
  return value < floor ? floor : value;
#endif
}

// Good to two units in the last place, with no slow path to call.
NORM_DEVICE float divide(float a, float b) { return __fdividef(a, b); }
NORM_DEVICE float inverse_root(float value) { return rsqrtf(value); }

// One special function, good to about 16 bits.
NORM_DEVICE float rough_tanh(float value) {
  asm("tanh.approx.f32 %0, %0;" : "+f"(value));
  return value;
}

// Two special functions, without the instructions that would keep denormal numbers.
NORM_DEVICE float sigmoid(float value) {
  constexpr float kLog2E = 1.44269504f;
  float power, result;
  asm("ex2.approx.ftz.f32 %0, %1;" : "=f"(power) : "f"(value * -kLog2E));
  asm("rcp.approx.ftz.f32 %0, %1;" : "=f"(result) : "f"(1 + power));
  return result;
}

}  // namespace gpuwhy::norm::gpu
