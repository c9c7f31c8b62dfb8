#include "emulator/emulator.h"

#include <ucontext.h>

#include <algorithm>
#include <cstring>
#include <functional>
#include <memory>
#include <random>
#include <utility>

#include "emulator/gpu.h"
#include "geometry.h"

namespace gpuwhy::norm {
namespace {

constexpr std::size_t kStackBytes = 32 << 10;
constexpr int kIdleRoundsOfAHang = 1000;
constexpr char kGarbage = '\xff';  // A NaN in every type.

struct Barrier {
  int members = 0;
  unsigned arrivals = 0;

  // The count at which this round is complete.
  unsigned arrive() { return (arrivals++ / members + 1) * members; }
};

struct Block {
  int x = 0;
  int y = 0;
  std::vector<char> shared;
  Barrier barrier{kThreads};
  Barrier* cluster = nullptr;
  std::vector<Barrier> warps{kThreads / 32, Barrier{32}};
  std::array<float, kThreads> offered{};
};

struct Copy {
  void* to;
  const void* from;
  std::size_t bytes;
  int group;
};

struct Fiber {
  ucontext_t context;
  Block* block = nullptr;
  int thread = 0;
  std::vector<Copy> copies;
  int closed_groups = 0;
  unsigned cluster_token = 0;
  const Barrier* awaited = nullptr;
  unsigned awaited_token = 0;
  bool done = false;
};

struct Machine {
  const Launch* launch = nullptr;
  ucontext_t scheduler;
  Fiber* running = nullptr;
  Barrier grid;
  bool progressed = false;
  const char* fault = nullptr;
  std::mt19937 random;
  std::vector<std::unique_ptr<char[]>> stacks;
} machine;

void yield() { swapcontext(&machine.running->context, &machine.scheduler); }

void expect(bool holds, const char* otherwise) {
  if (holds) return;
  machine.fault = otherwise;
  yield();
}

void wait_at(const Barrier& barrier, unsigned token) {
  machine.progressed = true;
  if (barrier.arrivals >= token) return;
  machine.running->awaited = &barrier;
  machine.running->awaited_token = token;
  yield();
  machine.running->awaited = nullptr;
}

void run_thread() {
  const KernelFunction kernel = kernel_for(*machine.launch);
  kernel(*machine.launch);
  expect(machine.running->copies.empty(), "a thread ended with copies in flight");
  machine.running->done = machine.progressed = true;
}

// Gives the threads of some blocks a turn each. The other blocks fall behind.
void run_round(std::vector<Fiber>& fibers, std::vector<int>& order) {
  const unsigned chosen_blocks = machine.random();
  std::shuffle(order.begin(), order.end(), machine.random);
  for (const int index : order) {
    Fiber& fiber = fibers[index];
    if (fiber.done || !(chosen_blocks >> (index / kThreads % 32) & 1)) continue;
    if (fiber.awaited && fiber.awaited->arrivals < fiber.awaited_token) continue;
    machine.running = &fiber;
    swapcontext(&machine.scheduler, &fiber.context);
    if (machine.fault) throw Error(std::exchange(machine.fault, nullptr));
  }
}

void run_together(int first, int count) {
  const Plan& plan = machine.launch->plan;
  Barrier cluster{count * kThreads};
  machine.grid = {count};
  std::vector<Block> blocks(count);
  std::vector<Fiber> fibers(static_cast<std::size_t>(count) * kThreads);
  std::vector<int> order;
  while (machine.stacks.size() < fibers.size()) machine.stacks.emplace_back(new char[kStackBytes]);
  for (int i = 0; i < count; ++i) {
    blocks[i] = {.x = (first + i) % machine.launch->blocks_x(),
                 .y = (first + i) / machine.launch->blocks_x(),
                 .shared = std::vector<char>(plan.shared_bytes, kGarbage),
                 .cluster = &cluster};
  }
  for (int i = 0; i < count * kThreads; ++i) {
    Fiber& fiber = fibers[i];
    fiber.block = &blocks[i / kThreads];
    fiber.thread = i % kThreads;
    getcontext(&fiber.context);
    fiber.context.uc_stack = {machine.stacks[i].get(), 0, kStackBytes};
    fiber.context.uc_link = &machine.scheduler;
    makecontext(&fiber.context, run_thread, 0);
    order.push_back(i);
  }

  int idle_rounds = 0;
  while (!std::ranges::all_of(fibers, &Fiber::done)) {
    run_round(fibers, order);
    idle_rounds = std::exchange(machine.progressed, false) ? 0 : idle_rounds + 1;
    if (idle_rounds == kIdleRoundsOfAHang) throw Error("the kernel hangs");
    // What an ended block had in shared memory is gone.
    for (int i = 0; i < count; ++i) {
      const auto threads = fibers.begin() + std::ptrdiff_t{i} * kThreads;
      if (std::all_of(threads, threads + kThreads, std::mem_fn(&Fiber::done))) {
        std::ranges::fill(blocks[i].shared, kGarbage);
      }
    }
  }
}

bool aligned(const void* address, std::size_t bytes) {
  return reinterpret_cast<std::uintptr_t>(address) % bytes == 0;
}

}  // namespace

Emulator& emulator() {
  static Emulator state;
  return state;
}

const Device& current_device() { return emulator().device; }

bool start_kernel(const Launch& launch) {
  const Plan& plan = launch.plan;
  const int blocks = launch.blocks_x() * launch.blocks_y();
  const bool cooperative = plan.meeting == Meeting::kGrid || plan.meeting == Meeting::kGridTwoLevel;
  if (cooperative && blocks > emulator().cooperative_blocks) return false;
  if (plan.shared_bytes > emulator().device.shared_bytes) throw Error("too much shared memory");
  emulator().last_launch = launch;
  emulator().variants.push_back(variant_of(launch));
  machine.launch = &launch;
  const int together = cooperative ? blocks : plan.meeting == Meeting::kCluster ? plan.parts : 1;
  for (int first = blocks - together; first >= 0; first -= together) {
    if (!emulator().last_part_only || (first + 1) % launch.blocks_x() == 0)
      run_together(first, together);
  }
  return true;
}

namespace gpu {

int thread() { return machine.running->thread; }
int block_x() { return machine.running->block->x; }
int block_y() { return machine.running->block->y; }
char* shared_memory() { return machine.running->block->shared.data(); }

void block_barrier() {
  Barrier& barrier = machine.running->block->barrier;
  wait_at(barrier, barrier.arrive());
}

float swap_in_warp(float value, int away) {
  Block& block = *machine.running->block;
  Barrier& warp = block.warps[thread() / 32];
  block.offered[thread()] = value;
  wait_at(warp, warp.arrive());
  value = block.offered[thread() ^ away];
  wait_at(warp, warp.arrive());
  return value;
}

unsigned grid_arrive() {
  block_barrier();
  return thread() == 0 ? machine.grid.arrive() : 0;
}

void grid_wait(unsigned token) {
  wait_at(machine.grid, token);
  block_barrier();
}

void arrive_at_cluster() {
  expect(machine.running->cluster_token == 0, "a thread arrived at its cluster twice");
  machine.running->cluster_token = machine.running->block->cluster->arrive();
}

void cluster_wait() {
  expect(machine.running->cluster_token != 0, "a thread waited for its cluster before arriving");
  wait_at(*machine.running->block->cluster, std::exchange(machine.running->cluster_token, 0));
}

void before_retry() { yield(); }

void queue_copy(void* to, const void* from, std::size_t bytes) {
  Fiber& fiber = *machine.running;
  const auto offset = static_cast<std::size_t>(static_cast<char*>(to) - shared_memory());
  expect(offset + bytes <= fiber.block->shared.size(), "a copy left shared memory");
  expect(aligned(to, bytes) && aligned(from, bytes), "a copy is misaligned");
  std::memset(to, kGarbage, bytes);
  fiber.copies.push_back({to, from, bytes, fiber.closed_groups});
}

void close_copy_group() { ++machine.running->closed_groups; }

void wait_for_oldest_group(int groups) {
  Fiber& fiber = *machine.running;
  auto copy = fiber.copies.begin();
  for (; copy != fiber.copies.end() && copy->group <= fiber.closed_groups - groups; ++copy) {
    std::memcpy(copy->to, copy->from, copy->bytes);
  }
  fiber.copies.erase(fiber.copies.begin(), copy);
}

void store(void* to, const uint4& value, bool wanted) {
  if (!wanted) return;
  expect(aligned(to, sizeof value), "a store is misaligned");
  std::memcpy(to, &value, sizeof value);
}

void load_from_cluster(std::uint64_t& bits, const std::uint64_t* local, int block, bool wanted) {
  expect(block >= 0 && block < machine.launch->plan.parts, "no such block in the cluster");
  const Block& other = machine.running->block[block - block_x()];
  const auto offset = reinterpret_cast<const char*>(local) - shared_memory();
  if (wanted) std::memcpy(&bits, other.shared.data() + offset, sizeof bits);
}

}  // namespace gpu
}  // namespace gpuwhy::norm
