#include "gpuwhy/norm.h"

#include <cmath>
#include <initializer_list>
#include <map>

#include "estimate.h"
#include "geometry.h"
#include "runtime.h"

namespace gpuwhy::norm {
namespace {

constexpr std::size_t kPlansRemembered = 4096;

void require(bool holds, const char* otherwise) {
  if (!holds) throw Error(otherwise);
}

int alignment_of(std::initializer_list<const void*> pointers) {
  std::uintptr_t bits = 16;
  for (const void* pointer : pointers) bits |= reinterpret_cast<std::uintptr_t>(pointer);
  return static_cast<int>(bits & -bits);
}

// Planning weighs thousands of candidates, which takes longer than a small kernel does.
Plan remembered_plan(const Problem& problem, const Options& options) {
  thread_local std::map<std::array<std::int64_t, 17>, Plan> plans;
  const Device& device = current_device();
  const std::array<std::int64_t, 17> key = {problem.rows,
                                            problem.channels,
                                            static_cast<int>(problem.type),
                                            static_cast<int>(problem.pass),
                                            problem.residual,
                                            problem.alignment,
                                            problem.samples,
                                            problem.groups,
                                            options.persistent,
                                            options.spare_sms,
                                            options.meeting,
                                            options.lanes,
                                            options.parts,
                                            options.depth,
                                            options.register_batches,
                                            options.cache_hints,
                                            reinterpret_cast<std::intptr_t>(&device)};
  if (const auto known = plans.find(key); known != plans.end()) return known->second;
  if (plans.size() == kPlansRemembered) plans.clear();
  return plans[key] = make_plan(problem, device, options);
}

void check_layer(const Layer& layer, std::initializer_list<const void*> parameters) {
  require(layer.input, "input is null");
  require(layer.parameter_type >= Type::kFloat32 && layer.parameter_type <= Type::kBFloat16,
          "unknown parameter type");
  require(std::min(alignment_of(parameters), alignment_of({layer.weight, layer.bias})) >=
                  bytes_of(layer.parameter_type) &&
              alignment_of({layer.mean, layer.inverse_std}) >= 4,
          "a parameter's address is not a multiple of its element's size");
}

void check_batch_layer(const Layer& layer, std::initializer_list<const void*> parameters) {
  check_layer(layer, parameters);
  require(!layer.training || layer.rows != 1, "training needs more than one value a channel");
}

void check_gradients(const Layer& layer, const Backward& call) {
  require(call.grad_output, "grad_output is null");
  require(call.grad_input, "grad_input is null");
  require(layer.mean && layer.inverse_std, "backward needs the mean and inverse_std of forward");
}

// The sums of every sample's channels, and then the totals of its groups.
std::size_t needed_bytes(int samples, int channels, int groups) {
  return workspace_bytes(samples * channels) + std::size_t{8} * samples * groups;
}

bool uses_workspace(const Problem& problem, const Plan& plan) {
  return problem.groups > 0 ||
         (plan.meeting != Meeting::kNone && plan.meeting != Meeting::kCluster);
}

void check_workspace(const Layer& layer, const Problem& problem) {
  const std::size_t needed = needed_bytes(problem.samples, problem.channels, problem.groups);
  if (!layer.workspace || layer.workspace_bytes < needed) {
    throw Error("the workspace has " + std::to_string(layer.workspace ? layer.workspace_bytes : 0) +
                " bytes, and needs " + std::to_string(needed));
  }
  require(alignment_of({layer.workspace}) >= 8, "the workspace is not aligned to 8 bytes");
}

Head head_of(const Launch& launch) {
  const std::int64_t row_bytes = std::int64_t{launch.layer.channels} * bytes_of(launch.layer.type);
  const std::int64_t part_bytes = launch.plan.part_rows * row_bytes;
  if (launch.plan.waves > 1) return {};
  return {static_cast<const char*>(launch.layer.input), part_bytes,
          launch.groups.samples * launch.layer.rows * row_bytes,
          static_cast<int>(std::min<std::int64_t>(part_bytes / launch.plan.tiles, kHeadBytes))};
}

void start_or_throw(const Launch& launch) {
  require(start_kernel(launch), "the device refused the grid");
}

// Short blocks write the rows of `problem`, once for each run.
void start_streaming(Launch launch, const Problem& problem) {
  if (problem.groups > 0) {
    launch.runs = {problem.samples, 0};
  } else if (problem.pass != Pass::kEvaluation) {
    launch.layer.workspace = static_cast<std::uint64_t*>(launch.layer.workspace) +
                             std::int64_t{launch.plan.parts} * problem.channels;
  }
  launch.plan = streaming_plan(problem);
  launch.layout = layout_of(problem, launch.plan);
  launch.sums = false;
  launch.writes = true;
  start_or_throw(launch);
}

// What a persistent grid left of each part. It has written all that is kept for each channel.
void stream_the_rest(Launch launch, Problem problem) {
  if (!launch.is_backward) launch.layer.mean = launch.layer.inverse_std = nullptr;
  launch.forward.running_mean = launch.forward.running_variance = nullptr;
  launch.forward.batches_seen = nullptr;
  launch.backward.grad_weight = launch.backward.grad_bias = nullptr;
  const Plan& plan = launch.plan;
  launch.runs = {plan.parts, plan.part_rows};
  problem.rows = std::int64_t{plan.streamed_batches} * batch_rows(problem) * plan.thread_rows;
  start_streaming(launch, problem);
}

Groups groups_of(const Launch& launch, const Problem& problem) {
  const Plan& plan = launch.plan;
  const int width = problem.channels / problem.groups;
  const int tile_width = std::min(problem.channels, tile_channels(problem.type, plan));
  const std::int64_t row = std::int64_t{problem.samples} * problem.channels;
  auto* const totals = static_cast<std::uint64_t*>(launch.layer.workspace) + plan.parts * row;
  return {.count = problem.groups,
          .width = width,
          .samples = problem.samples,
          .joiners = thread_grid(std::max(tile_width / width, 1),
                                 static_cast<int>(divide_up(width, kSumsPerTrip))),
          .teams = thread_grid(team_size(problem, plan), kThreads),
          .channels = thread_grid(width, kThreads),
          .channel_totals = totals,
          .totals = totals + row};
}

void start_joining(Launch launch, Variant kernel) {
  launch.joining = kernel;
  launch.plan = {.shared_bytes = kFixedSharedBytes};
  launch.groups.joiners =
      thread_grid(kernel == Variant::kGroupTotals ? 1 : kParameterColumns, kMostGroups);
  start_or_throw(launch);
}

// After a launch that has only summed. A group may lie in several tiles, and so gets its own join.
void write_in_a_second_pass(Launch launch, const Problem& problem, bool streams) {
  launch.head = {};
  launch.sums = false;
  if (streams || problem.groups > 0) start_or_throw(launch);
  if (problem.groups > 0) start_joining(launch, Variant::kGroupTotals);
  if (streams) return start_streaming(launch, problem);
  launch.writes = true;
  start_or_throw(launch);
}

void run(Launch launch, const Problem& problem, Options options) {
  launch.plan = remembered_plan(problem, options);
  const bool streams = launch.plan.cache_hints & kStreams;
  if (streams && problem.pass == Pass::kEvaluation) return start_streaming(launch, problem);
  launch.plan.cache_hints &= ~kStreams;
  launch.layout = layout_of(problem, launch.plan);
  launch.sums = problem.pass != Pass::kEvaluation;
  launch.writes = launch.plan.meeting != Meeting::kTwoPass;
  if (launch.sums) {
    if (launch.layer.workspace || uses_workspace(problem, launch.plan))
      check_workspace(launch.layer, problem);
    if (problem.groups > 0) launch.groups = groups_of(launch, problem);
    launch.head = head_of(launch);
  }
  if (!start_kernel(launch)) {
    // The context has fewer SMs than the device, as under MPS.
    require(options.persistent, "the device refused the grid");
    options.persistent = 0;
    options.meeting = kAny;
    if (is_wide(problem.type, launch.plan)) options.lanes = kAny;
    return run(launch, problem, options);
  }
  if (!launch.writes) {
    write_in_a_second_pass(launch, problem, streams);
  } else if (streams) {
    stream_the_rest(launch, problem);
  }
  if (problem.groups > 0 && (launch.backward.grad_weight || launch.backward.grad_bias)) {
    start_joining(launch, Variant::kParameterSums);
  }
}

Layer layer_of(const GroupLayer& layer) {
  return {.rows = layer.rows,
          .channels = layer.channels,
          .type = layer.type,
          .parameter_type = layer.parameter_type,
          .relu = layer.silu,
          .input = layer.input,
          .weight = layer.weight,
          .bias = layer.bias,
          .mean = layer.mean,
          .inverse_std = layer.inverse_std,
          .workspace = layer.workspace,
          .workspace_bytes = layer.workspace_bytes,
          .stream = layer.stream};
}

Problem problem_of(const GroupLayer& layer, Pass pass, int alignment) {
  require(layer.groups > 0, "group normalisation needs one group or more");
  return {layer.rows, layer.channels, layer.type, pass, 0, alignment, layer.samples, layer.groups};
}

Problem problem_of(const Layer& layer, const Forward& call) {
  return {layer.rows,
          layer.channels,
          layer.type,
          layer.training ? Pass::kForward : Pass::kEvaluation,
          call.residual != nullptr,
          alignment_of({layer.input, call.output, call.residual})};
}

Problem problem_of(const Layer& layer, const Backward& call) {
  return {layer.rows,
          layer.channels,
          layer.type,
          Pass::kBackward,
          call.output != nullptr,
          alignment_of(
              {layer.input, call.grad_output, call.grad_input, call.output, call.grad_residual})};
}

std::size_t used_bytes(const Problem& problem, const Options& options) {
  return uses_workspace(problem, remembered_plan(problem, options))
             ? workspace_bytes(problem.channels)
             : 0;
}

}  // namespace

std::size_t workspace_of(const Layer& layer, const Forward& call, const Options& options) {
  return used_bytes(problem_of(layer, call), options);
}

std::size_t workspace_of(const Layer& layer, const Backward& call, const Options& options) {
  return used_bytes(problem_of(layer, call), options);
}

void forward(const Layer& layer, const Forward& call, const Options& options) {
  check_batch_layer(layer, {call.running_mean, call.running_variance});
  require(call.output, "output is null");
  require(!call.running_mean == !call.running_variance,
          "running_mean and running_variance must be given together");
  require(layer.training || call.running_mean, "evaluation needs the running statistics");
  require(call.epsilon >= 0, "epsilon must be zero or more");
  require(std::isfinite(call.momentum), "momentum is not finite");
  require(alignment_of({call.batches_seen}) >= 8, "batches_seen is not aligned to 8 bytes");
  run({.layer = layer, .forward = call}, problem_of(layer, call), options);
}

void backward(const Layer& layer, const Backward& call, const Options& options) {
  check_batch_layer(layer, {call.grad_weight, call.grad_bias});
  check_gradients(layer, call);
  require(!call.output == !call.grad_residual, "output and grad_residual must be given together");
  require(!call.output || layer.relu, "with no ReLU, a residual's gradient is grad_output itself");
  run({.layer = layer, .backward = call, .is_backward = true}, problem_of(layer, call), options);
}

void group_forward(const GroupLayer& layer, const GroupForward& call, const Options& options) {
  const Launch launch = {.layer = layer_of(layer),
                         .forward = {.output = call.output, .epsilon = call.epsilon}};
  check_layer(launch.layer, {});
  require(call.output, "output is null");
  require(call.epsilon >= 0, "epsilon must be zero or more");
  run(launch, problem_of(layer, Pass::kForward, alignment_of({layer.input, call.output})), options);
}

void group_backward(const GroupLayer& layer, const GroupBackward& call, const Options& options) {
  const Launch launch = {
      .layer = layer_of(layer),
      .backward = {call.grad_output, call.grad_input, call.grad_weight, call.grad_bias},
      .is_backward = true};
  check_layer(launch.layer, {call.grad_weight, call.grad_bias});
  check_gradients(launch.layer, launch.backward);
  const int alignment = alignment_of({layer.input, call.grad_output, call.grad_input});
  run(launch, problem_of(layer, Pass::kBackward, alignment), options);
}

std::size_t group_workspace_bytes(const GroupLayer& layer) {
  check_problem(problem_of(layer, Pass::kForward, kVectorBytes));
  return needed_bytes(layer.samples, layer.channels, layer.groups);
}

}  // namespace gpuwhy::norm
