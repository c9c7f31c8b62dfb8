// A C++ user of the installed package, small enough for compute-sanitizer.
// With an argument, it runs one 51 MB forward pass, persistent and then in two passes.

#include <cuda_runtime.h>
#include <gpuwhy/norm.h>

#include <cmath>
#include <cstdio>
#include <cstdlib>

namespace norm = gpuwhy::norm;

namespace {

float* on_gpu(const std::vector<float>& values) {
  float* array = nullptr;
  cudaMalloc(&array, values.size() * sizeof(float));
  cudaMemcpy(array, values.data(), values.size() * sizeof(float), cudaMemcpyHostToDevice);
  return array;
}

void expect(const float* array, const std::vector<float>& signs, float plus, float minus) {
  std::vector<float> found(signs.size(), NAN);
  cudaMemcpy(found.data(), array, found.size() * sizeof(float), cudaMemcpyDeviceToHost);
  for (std::size_t i = 0; i < found.size(); ++i) {
    if (std::abs(found[i] - (signs[i] > 0 ? plus : minus)) < 1e-3) continue;
    std::printf("element %zu is %g: %s\n", i, found[i], cudaGetErrorString(cudaGetLastError()));
    std::exit(1);
  }
}

norm::Layer layer_of(int rows, int channels) {
  norm::Layer layer;
  layer.rows = rows;
  layer.channels = channels;
  layer.mean = on_gpu(std::vector<float>(channels));
  layer.inverse_std = on_gpu(std::vector<float>(channels));
  layer.workspace_bytes = norm::workspace_bytes(channels);
  cudaMalloc(&layer.workspace, layer.workspace_bytes);
  return layer;
}

// Rows of +1 and -1 in turn are already normalised, and as a gradient they cancel out.
void check_layer(int rows, int channels, const norm::Options& options, bool fused) {
  const norm::Problem problem = {rows, channels};
  if (norm::candidate_plans(problem, norm::current_device(), options).empty()) return;
  std::vector<float> signs(static_cast<std::size_t>(rows) * channels);
  for (std::size_t i = 0; i < signs.size(); ++i) signs[i] = i / channels % 2 ? 1 : -1;
  const std::vector<float> unset(signs.size(), NAN);
  float *x = on_gpu(signs), *y = on_gpu(unset), *dx = on_gpu(unset), *dresidual = on_gpu(unset);

  norm::Layer layer = layer_of(rows, channels);
  layer.input = x;
  layer.relu = fused;
  norm::forward(layer, {y, fused ? x : nullptr}, options);
  norm::backward(layer, {x, dx, nullptr, nullptr, fused ? y : nullptr, fused ? dresidual : nullptr},
                 options);
  expect(y, signs, fused ? 2 : 1, fused ? 0 : -1);
  expect(dx, signs, 0, 0);
  if (fused) expect(dresidual, signs, 1, 0);
  std::printf("passed %d x %d, meeting %d\n", rows, channels, options.meeting);
}

// The same rows, which fill each group of each sample evenly.
void check_groups(int rows, int channels, int groups, const norm::Options& options) {
  constexpr int kSamples = 2;
  const norm::Problem problem = {rows, channels, {}, {}, 0, 16, kSamples, groups};
  if (norm::candidate_plans(problem, norm::current_device(), options).empty()) return;
  std::vector<float> signs(static_cast<std::size_t>(rows) * channels * kSamples);
  for (std::size_t i = 0; i < signs.size(); ++i) signs[i] = i / channels % 2 ? 1 : -1;
  const std::vector<float> unset(signs.size(), NAN);
  float *x = on_gpu(signs), *y = on_gpu(unset), *dx = on_gpu(unset), *dbias = on_gpu(unset);

  norm::GroupLayer layer = {kSamples, rows, channels, groups};
  layer.silu = 1;
  layer.input = x;
  layer.mean = on_gpu(unset);
  layer.inverse_std = on_gpu(unset);
  layer.workspace_bytes = norm::group_workspace_bytes(layer);
  cudaMalloc(&layer.workspace, layer.workspace_bytes);
  norm::group_forward(layer, {y}, options);
  norm::group_backward(layer, {x, dx, nullptr, dbias}, options);
  expect(y, signs, 0.73106f, -0.26894f);
  expect(dx, signs, 0, 0);
  std::printf("passed %d x %d in %d groups, meeting %d\n", rows, channels, groups, options.meeting);
}

void both_ways() {
  norm::Layer layer = layer_of(256 * 7 * 7, 2048);
  layer.type = norm::Type::kFloat16;
  std::vector<float> bits(layer.rows * layer.channels / 2);
  for (std::size_t i = 0; i < bits.size(); ++i) bits[i] = static_cast<float>(i % 9973) / 7;
  layer.input = on_gpu(bits);
  const norm::Forward call = {on_gpu(bits)};
  norm::Options options;
  norm::forward(layer, call, options);
  options.meeting = static_cast<int>(norm::Meeting::kTwoPass);
  norm::forward(layer, call, options);
}

}  // namespace

int main(int argument_count, char**) {
  if (argument_count > 1) both_ways();
  for (int meeting = 0; meeting < 5 && argument_count == 1; ++meeting) {
    norm::Options options;
    options.meeting = meeting;
    options.lanes = 16;
    options.parts = meeting == 0 ? 1 : 2;
    options.spare_sms = norm::current_device().sms - 2;  // So that there are waves.
    check_layer(1650 * options.parts, 72, options, meeting % 2);
    check_layer(102, 65, options, meeting % 2 == 0);
    check_groups(820 * options.parts, 72, 9, options);
    options.lanes = 15;  // Groups that share vectors, and are joined by teams.
    check_groups(102, 60, 6, options);
    options.lanes = 16;
    check_groups(102, 65, 5, options);  // Only two passes suit it.
    check_groups(102, 63, 9, options);
  }
  for (int fused = 0; fused < 2 && argument_count == 1; ++fused) {
    norm::Options options;
    options.meeting = static_cast<int>(norm::Meeting::kTwoPass);
    options.parts = 2;
    options.cache_hints = norm::kStreams;
    check_layer(102, fused ? 368 : 72, options, fused);
    check_groups(102, fused ? 368 : 72, 4, options);

    // Short blocks after a persistent grid, and then that grid alone.
    options.meeting = static_cast<int>(norm::Meeting::kGridTwoLevel);
    options.lanes = 18;
    check_layer(4400, 72, options, fused);
    options.cache_hints = norm::kEvictLastReads;
    check_layer(2200, 72, options, fused);
    options.lanes = 92;  // A wide tile.
    check_layer(102, 368, options, fused);
  }
  return cudaDeviceSynchronize() != cudaSuccess;
}
