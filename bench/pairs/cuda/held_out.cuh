// Pairs that were written after the models.
#pragma once

#include <cstring>
#include <deque>
#include <future>

#include "serve.cuh"

// The thread that feeds the GPU also decodes each batch. The fix decodes ahead on other threads.
inline void decode_inline(Orders& orders) {
  constexpr int kSize = 1 << 18, kAhead = 8;
  const Pinned slots((kAhead + 2) * kSize);
  const Floats batch(kSize), out(kSize);
  const auto decode = [&](int slot) {
    float* values = slots.data() + slot * kSize;
    for (int i = 0; i < kSize; ++i) values[i] = std::pow(input_at(i), 2.2f) + std::sin(i * 1e-3f);
    return values;
  };
  const auto process = [&](const float* values) {
    must(cudaMemcpy(batch.data(), values, kSize * sizeof(float), cudaMemcpyHostToDevice));
    relax(batch.data(), out.data(), kSize, 100'000);
  };
  std::deque<std::future<float*>> ahead;
  const auto prefetching = [&, slot = 0]() mutable {
    while (ahead.size() <= kAhead) {
      slot = (slot + 1) % (kAhead + 1);
      ahead.push_back(std::async(std::launch::async, decode, slot));
    }
    process(ahead.front().get());
    ahead.pop_front();
  };
  serve(orders, {30, out, [&] { process(decode(kAhead + 1)); }, prefetching, kAhead});
}

// Results come back into a vector. The fix registers its memory.
inline void pageable_results(Orders& orders) {
  constexpr int kSize = 3 << 20;
  constexpr size_t kBytes = kSize * sizeof(float);
  std::vector<float> plain(kSize), registered(kSize);
  must(cudaHostRegister(registered.data(), kBytes, cudaHostRegisterDefault));
  const Floats in(kSize, input_at), out(kSize);
  const Stream stream;
  const auto into = [&](std::vector<float>& results) {
    relax(in.data(), out.data(), kSize, 4000, stream);
    must(cudaMemcpyAsync(results.data(), out.data(), kBytes, cudaMemcpyDeviceToHost, stream));
    must(cudaStreamSynchronize(stream));
  };
  serve(orders, {30, out, [&] { into(plain); }, [&] { into(registered); }});
  must(cudaHostUnregister(registered.data()));
}

__global__ void jacobi(const float* in, float* out, int width) {
  const int x = blockIdx.x * blockDim.x + threadIdx.x, y = blockIdx.y * blockDim.y + threadIdx.y;
  const int i = y * width + x;
  const bool edge = x == 0 || y == 0 || x == width - 1 || y == width - 1;
  out[i] = edge ? in[i] : 0.25f * (in[i - 1] + in[i + 1] + in[i - width] + in[i + width]);
}

// A solver reads a value back after each sweep. The fix does so after every fiftieth.
inline void residual_each_sweep(Orders& orders) {
  constexpr int kWidth = 2560, kSweeps = 50;
  const Floats start(kWidth * kWidth, input_at), odd(kWidth * kWidth), even(kWidth * kWidth);
  const auto solve = [&](int interval) {
    for (int sweep = 1; sweep <= kSweeps; ++sweep) {
      const float* in = sweep == 1 ? start.data() : (sweep % 2 == 1 ? even : odd).data();
      float* out = (sweep % 2 == 1 ? odd : even).data();
      jacobi<<<dim3(kWidth / 32, kWidth / 8), dim3(32, 8)>>>(in, out, kWidth);
      if (sweep % interval != 0) continue;
      float probe = 0;
      must(cudaMemcpy(&probe, out + kWidth + 1, sizeof probe, cudaMemcpyDeviceToHost));
    }
  };
  serve(orders, {20, even, [&] { solve(1); }, [&] { solve(kSweeps); }});
}

// Each request gets a pinned buffer of its own. The fix keeps one.
inline void staging_malloc(Orders& orders) {
  constexpr int kSize = 1 << 19;
  constexpr size_t kBytes = kSize * sizeof(float);
  const Pinned request(kSize), kept(kSize);
  const Floats in(kSize), out(kSize);
  const auto answer = [&](float* staging) {
    std::memcpy(staging, request.data(), kBytes);
    must(cudaMemcpy(in.data(), staging, kBytes, cudaMemcpyHostToDevice));
    relax(in.data(), out.data(), kSize, 40'000);
  };
  const auto allocating = [&] {
    float* staging = nullptr;
    must(cudaMallocHost(&staging, kBytes));
    answer(staging);
    must(cudaFreeHost(staging));
  };
  serve(orders, {25, out, allocating, [&] { answer(kept.data()); }});
}

// Each time step of a small simulation is a row of kernels of a few microseconds.
inline void small_stages(Orders& orders) {
  constexpr int kSize = 1 << 17, kStages = 60;
  const Floats in(kSize, input_at), out(kSize);
  const Stream stream;
  const auto stages = [&] {
    for (int i = 0; i < kStages; ++i) {
      relax(i == 0 ? in.data() : out.data(), out.data(), kSize >> i % 3, 40 * (1 + i % 5), stream);
    }
  };
  serve_with_graph(orders, 150, out, stream, stages);
}

// Each frame is downloaded before the next is drawn. The fix draws on two streams in turn.
inline void download_in_turn(Orders& orders) {
  constexpr int kSize = 4 << 20;
  const Pinned host(2 * kSize);
  const Floats in(kSize, input_at), frames(2 * kSize);
  const Stream streams[2];
  const auto draw = [&](int slot) {
    float* frame = frames.data() + slot * kSize;
    relax(in.data(), frame, kSize, 4000, streams[slot]);
    must(cudaMemcpyAsync(host.data() + slot * kSize, frame, kSize * sizeof(float),
                         cudaMemcpyDeviceToHost, streams[slot]));
  };
  serve(orders, {60, frames, [&] { draw(0); }, [&, slot = 0]() mutable { draw(slot ^= 1); }});
}
