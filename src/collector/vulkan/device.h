// What the layer knows of a VkDevice and of the objects made from it.
#pragma once

#include <deque>
#include <mutex>
#include <shared_mutex>
#include <unordered_map>
#include <variant>

#include "collector/graphics/gpu_clock.h"
#include "collector/graphics/graphics_events.h"
#include "collector/vulkan/functions.h"

namespace gpuwhy::collector::vulkan {

// For the layer's own calls. Throws, which ends the recording.
void check(VkResult result, const char* call);

// Any thread may ask. Vulkan leaves it to the program that only one uses each object.
template <class Value>
class ByHandle {
 public:
  Value* find(const void* handle) {
    const std::shared_lock lock(mutex_);
    const auto found = values_.find(handle);
    return found == values_.end() ? nullptr : &found->second;
  }
  Value copy_of(const void* handle) {
    const std::shared_lock lock(mutex_);
    const auto found = values_.find(handle);
    return found == values_.end() ? Value{} : found->second;
  }
  void set(const void* handle, Value value) {
    const std::lock_guard lock(mutex_);
    values_.insert_or_assign(handle, std::move(value));
  }
  void erase(const void* handle) {
    const std::lock_guard lock(mutex_);
    values_.erase(handle);
  }
  template <class Test>
  void erase_if(Test test) {
    const std::lock_guard lock(mutex_);
    std::erase_if(values_, [&](const auto& entry) { return test(entry.second); });
  }

 private:
  std::shared_mutex mutex_;
  std::unordered_map<const void*, Value> values_;
};

struct Device;

// A query pool, which goes back to its device once no command buffer and no submission needs it.
struct QueryBlock {
  static constexpr std::uint32_t kQueries = 128;

  explicit QueryBlock(Device& of);
  QueryBlock(const QueryBlock&) = delete;
  QueryBlock& operator=(const QueryBlock&) = delete;
  ~QueryBlock();

  Device& device;
  VkQueryPool pool = nullptr;
  std::uint32_t used = 0;
};

// What the layer has put into a command buffer, and the labels between.
struct Recording {
  // A timestamp. It ends the job before it, and may begin one.
  struct Mark {
    std::uint32_t block, query;
    enum Then : std::uint8_t { kNothing, kJob, kSameJob } then;
    GpuJob job;
  };
  struct PushLabel {
    std::string name;
  };
  struct PopLabel {};
  struct Secondary {
    std::shared_ptr<const Recording> recording;
  };

  std::deque<QueryBlock> blocks;
  std::vector<std::variant<Mark, PushLabel, PopLabel, Secondary>> items;
  // A secondary one that can run several times at once has no queries: its primary times it whole.
  bool may_repeat = false;
  std::optional<GpuJob> whole;
  bool splits_passes = false;  // No command may stand between the parts of a suspended pass.
  bool ends_suspended = false;
};

struct CommandPool {
  bool timed = false;
};

struct CommandBuffer {
  VkCommandPool pool = nullptr;
  bool can_be_timed = false, secondary = false;
  std::shared_ptr<Recording> recording;  // Null while nothing in it is timed.
  VkPipeline pipeline = nullptr;         // The last for computing or tracing rays.
  bool in_pass = false, multiview = false, inline_subpass = false;
};

// The layer's part of one vkQueueSubmit: it copies the timestamps out before they can be reused.
struct Submission {
  struct Job {
    const GpuJob* job;
    std::shared_ptr<const Label> label;
    std::size_t from, to;  // In `ticks`.
  };

  VkFence fence = nullptr;
  std::vector<VkCommandBuffer> copies;
  VkBuffer buffer = nullptr;
  VkDeviceMemory memory = nullptr;
  const std::uint64_t* ticks = nullptr;
  std::size_t capacity = 0;

  std::uint32_t correlation = 0;
  Nanos launch_ns = 0;
  std::vector<std::shared_ptr<const Recording>> recordings;
  std::vector<Job> jobs;
};

struct Queue {
  std::uint32_t family = 0;
  bool timed = false;
  GraphicsQueue events;
  LabelStack labels;
  VkCommandPool pool = nullptr;
  std::deque<Submission> pending, spare;  // Under the device's lock.
};

struct Object {
  std::string name;
  bool staging = false;  // A buffer or an image that serves only copies, so the host's end of them.
  bool multiview = false;
  bool paced = false;  // A swap chain that waits for the display's refresh.
};

struct Device {
  VkDevice handle = nullptr;
  PFN_vkGetDeviceProcAddr find_next = nullptr;
  PFN_vkSetDeviceLoaderData adopt = nullptr;
  DeviceFunctions next;
  std::uint32_t id = 0;
  bool is_group = false;
  std::vector<VkQueueFamilyProperties> families;
  VkPhysicalDeviceMemoryProperties memory{};

  std::mutex spare_blocks_mutex;
  std::vector<VkQueryPool> spare_blocks;

  ByHandle<CommandPool> pools;
  ByHandle<CommandBuffer> buffers;
  ByHandle<Object> objects;

  std::mutex mutex;  // Over the rest. Taken before spare_blocks_mutex.
  std::unordered_map<VkQueue, Queue> queues;
  GpuClock clock;

  bool can_time(std::uint32_t family) const;
};

// By any handle that the loader dispatches on.
Device& device_of(const void* dispatchable);

// Writes the work of the submissions that have ended. It never waits for the GPU.
void collect_ended(Device& device);

// Waits for the layer's own work, and destroys its objects.
void release(Device& device);

}  // namespace gpuwhy::collector::vulkan
