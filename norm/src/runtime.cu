#include <cuda_runtime.h>

#include <array>
#include <map>
#include <mutex>

#include "kernel/gpu.cuh"
// After the hardware's names, which it uses.
#include "kernel/kernel.h"

namespace gpuwhy::norm {

template <Type kType, Variant kVariant>
__global__ __launch_bounds__(kThreads,
                             1) void batch_norm_forward(const __grid_constant__ Launch launch) {
  run_block<ForwardPass<kType, kVariant>>(launch);
}

template <Type kType, Variant kVariant>
__global__ __launch_bounds__(kThreads,
                             1) void batch_norm_backward(const __grid_constant__ Launch launch) {
  run_block<BackwardPass<kType, kVariant>>(launch);
}

template <Type kType>
__global__ __launch_bounds__(kThreads, kStreamingBlocks) void batch_norm_stream_forward(
    const __grid_constant__ Launch launch) {
  stream_block<ForwardPass<kType, Variant::kStreaming>>(launch);
}

template <Type kType>
__global__ __launch_bounds__(kThreads, kStreamingBlocks) void batch_norm_stream_backward(
    const __grid_constant__ Launch launch) {
  stream_block<BackwardPass<kType, Variant::kStreaming>>(launch);
}

namespace {

using Kernel = void (*)(Launch);
// By direction, and then by Variant.
using Kernels = std::array<std::array<Kernel, 5>, 2>;

template <Type kType>
Kernels kernels_for() {
  return {
      {{batch_norm_forward<kType, Variant::kInPieces>, batch_norm_forward<kType, Variant::kWhole>,
        batch_norm_forward<kType, Variant::kUsual>, batch_norm_forward<kType, Variant::kWide>,
        batch_norm_stream_forward<kType>},
       {batch_norm_backward<kType, Variant::kInPieces>, batch_norm_backward<kType, Variant::kWhole>,
        batch_norm_backward<kType, Variant::kUsual>, batch_norm_backward<kType, Variant::kWide>,
        batch_norm_stream_backward<kType>}}};
}

const Kernels kKernels[] = {kernels_for<Type::kFloat32>(), kernels_for<Type::kFloat16>(),
                            kernels_for<Type::kBFloat16>()};

void check(cudaError_t status, const char* doing) {
  if (status == cudaSuccess) return;
  cudaGetLastError();
  throw Error(std::string("CUDA failed to ") + doing + ": " + cudaGetErrorString(status));
}

cudaLaunchAttribute cluster_of(int blocks) {
  cudaLaunchAttribute attribute{};
  attribute.id = cudaLaunchAttributeClusterDimension;
  attribute.val.clusterDim = {static_cast<unsigned>(blocks), 1, 1};
  return attribute;
}

int clusters_at_once(int blocks, int shared_bytes) {
  cudaLaunchAttribute attribute = cluster_of(blocks);
  cudaLaunchConfig_t config{};
  config.gridDim = dim3(blocks);
  config.blockDim = dim3(kThreads);
  config.dynamicSmemBytes = shared_bytes;
  config.attrs = &attribute;
  config.numAttrs = 1;
  int clusters = 0;
  if (cudaOccupancyMaxActiveClusters(&clusters, kKernels[0][0][1], &config) == cudaSuccess) {
    return clusters;
  }
  cudaGetLastError();
  return 0;
}

Device open_device(int ordinal) {
  const auto property = [&](cudaDeviceAttr which) {
    int value = 0;
    check(cudaDeviceGetAttribute(&value, which, ordinal), "describe the GPU");
    return value;
  };
  Device device;
  device.sms = property(cudaDevAttrMultiProcessorCount);
  device.shared_bytes = property(cudaDevAttrMaxSharedMemoryPerBlockOptin);
  device.l2_bytes = property(cudaDevAttrL2CacheSize);
  device.cooperative = property(cudaDevAttrCooperativeLaunch);
  // Two transfers a clock, of which a copy gets about nine tenths. Some GPUs report no clock.
  const double peak =
      2e-6 * property(cudaDevAttrMemoryClockRate) * property(cudaDevAttrGlobalMemoryBusWidth) / 8;
  device.dram_bytes_per_ns = peak > 0 ? 0.9 * peak : 10.0 * device.sms;

  for (const auto& type : kKernels) {
    for (const auto& direction : type) {
      for (const Kernel kernel : direction) {
        check(cudaFuncSetAttribute(kernel, cudaFuncAttributeMaxDynamicSharedMemorySize,
                                   device.shared_bytes),
              "load the kernels");
      }
    }
  }
  // What counts is the architecture that the loaded code was compiled for.
  cudaFuncAttributes code{};
  check(cudaFuncGetAttributes(&code, kKernels[0][0][1]), "load the kernels");
  device.async_copy = code.ptxVersion >= 80;
  if (code.ptxVersion >= 90 && property(cudaDevAttrClusterLaunch)) {
    for (int blocks = 2; blocks <= kLargestCluster; ++blocks) {
      device.clusters[blocks] = clusters_at_once(blocks, device.shared_bytes);
    }
  }
  return device;
}

}  // namespace

const Device& current_device() {
  static std::mutex mutex;
  static std::map<int, Device> devices;
  int ordinal = 0;
  check(cudaGetDevice(&ordinal), "find a GPU");
  const std::lock_guard lock(mutex);
  const auto known = devices.find(ordinal);
  if (known != devices.end()) return known->second;
  return devices.emplace(ordinal, open_device(ordinal)).first->second;
}

bool start_kernel(const Launch& launch) {
  const Plan& plan = launch.plan;
  cudaLaunchConfig_t config{};
  config.gridDim = dim3(launch.blocks_x(), launch.blocks_y());
  config.blockDim = dim3(kThreads);
  config.dynamicSmemBytes = plan.shared_bytes;
  config.stream = launch.layer.stream;

  cudaLaunchAttribute attribute{};
  config.attrs = &attribute;
  if (plan.meeting == Meeting::kCluster) {
    attribute = cluster_of(plan.parts);
    config.numAttrs = 1;
  } else if (plan.meeting == Meeting::kGrid || plan.meeting == Meeting::kGridTwoLevel) {
    // Blocks that wait for each other hang unless all run at once, which only this promises.
    attribute.id = cudaLaunchAttributeCooperative;
    attribute.val.cooperative = 1;
    config.numAttrs = 1;
  }

  const Kernel kernel = kKernels[static_cast<int>(launch.layer.type)][launch.is_backward]
                                [static_cast<int>(variant_of(launch))];
  const cudaError_t status = cudaLaunchKernelEx(&config, kernel, launch);
  if (status == cudaErrorCooperativeLaunchTooLarge) {
    cudaGetLastError();
    return false;
  }
  check(status, "launch batch normalisation");
  return true;
}

}  // namespace gpuwhy::norm
