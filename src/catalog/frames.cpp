#include "catalog/frames.h"

#include "base/names.h"
#include "base/text.h"

namespace gpuwhy {
namespace {

std::string_view file_name(std::string_view path) { return path.substr(path.rfind('/') + 1); }

std::string_view between(std::string_view text, std::string_view start, std::string_view end) {
  if (!text.starts_with(start)) return {};
  text.remove_prefix(start.size());
  return text.find(end) == text.npos ? "" : text.substr(0, text.find(end));
}

// PyTorch names its entry points NAME_OVERLOAD: add_Tensor, add__Tensor, sum_dim_IntList.
std::string_view without_overload(std::string_view name) {
  const auto capital = name.find_first_of("ABCDEFGHIJKLMNOPQRSTUVWXYZ");
  if (capital != name.npos && capital > 1) name = name.substr(0, name.rfind('_', capital));
  for (const std::string_view overload : {"_out", "_dim", "_int", "_self"}) {
    if (name.ends_with(overload)) name.remove_suffix(overload.size());
  }
  return name;
}

// torch.profiler cuts the import path off a file's name, which leaves only the package to go by.
bool is_users_python(std::string_view file) {
  const std::string_view first = file.substr(0, file.find('/'));
  return !file.starts_with('<') && !is_installed(file) &&
         !is_any_of(first, {"torch", "torchvision", "triton", "transformers", "accelerate",
                            "deepspeed", "lightning", "pytorch_lightning", "numpy", "PIL", "jax",
                            "cupy", "numba", "tqdm"}) &&
         !is_any_of(first, {"multiprocessing", "concurrent", "asyncio", "threading.py", "queue.py",
                            "selectors.py", "contextlib.py", "functools.py", "runpy.py"});
}

bool is_users_native(std::string_view file, std::string_view library) {
  return !is_installed(file) && !contains_any(library, {"site-packages/", "dist-packages/"}) &&
         !file_name(library).starts_with("libnv") &&
         !Words(file_name(library))
              .has(
                  "^libcuda ^libcudart ^libcublas ^libcudnn ^libcufft ^libcupti ^libcusparse "
                  "^libcusolver ^libnccl ^libtorch ^libc10 ^libcso ^libpthread ^libstdc ^libpython "
                  "^libgpuwhy");
}

}  // namespace

bool is_installed(std::string_view file) {
  return contains_any(file, {"site-packages/", "dist-packages/", "/lib/python3", "/lib64/python3",
                             "/torchinductor_", "/aten/src/ATen/", "/usr/include/", "/usr/lib/",
                             "/include/c++/"}) ||
         contains_any(file, {"/usr/local/cuda", "/CUDA/v", "-linux/include/", "/cuda/include/",
                             "/include/crt/", "/include/cuda/", "/include/cuda_", "/cuda_runtime",
                             "_intrinsics.h", "_atomic_functions.h"}) ||
         contains_any(file, {"/include/cccl/", "/include/cute/", "/include/cutlass/", "/thrust/",
                             "/cub/", "tmpxft_", ".stub.c"});
}

FrameFacts frame_facts_by_name(std::string_view file, std::string_view library, bool python) {
  if (file.empty()) return {};
  const std::string_view name = file_name(file);
  return {.users = python ? is_users_python(file) : is_users_native(file, library),
          .in_loader = says_only_loader(Words(name.substr(0, name.rfind('.')))),
          .from_workers = contains_any(file, {"/multiprocessing/"}),
          .compiles = contains_any(
              file, {"torch/_dynamo/convert_frame", "torch/_inductor/compile_fx",
                     "triton/compiler/compiler", "triton/testing", "jax/_src/compiler",
                     "jax/_src/interpreters/mlir", "cupy/cuda/compiler", "numba/core/compiler"}),
          .optimizes = contains_any(file, {"torch/optim/"}) && name != "lr_scheduler.py",
          .collects = file == kCollectorFile,
          .in_jax = contains_any(file, {"jax/_src/"})};
}

bool stands_in_for_kernel(std::string_view function, std::string_view callee) {
  if (!contains_any(callee, {"__device_stub_"})) return false;
  const std::string name = bare_name(function), stub = bare_name(callee);
  return stub.ends_with("__device_stub_" + name) ||
         contains_any(stub, {std::to_string(name.size()) + name});
}

bool is_interpreter(std::string_view library) {
  return file_name(library).starts_with("libpython3") || file_name(library).starts_with("python");
}

bool is_triton_line(std::string_view file, std::string_view text) {
  return file.ends_with(".py") && Words(text).has("tlload tlstore");
}

std::string module_of(std::string_view function, std::string_view file,
                      std::string_view callers_file) {
  if (function != "forward" && !function.ends_with(".forward")) return {};
  if (!callers_file.ends_with("nn/modules/module.py")) return {};
  // Before Python 3.11 a function does not know its class, and its file stands in.
  std::string_view name = function == "forward" ? file_name(file) : function;
  name = name.substr(0, name.rfind('.'));
  return std::string(name.substr(name.rfind('.') + 1));
}

std::optional<EntryPoint> entry_point(std::string_view function, std::string_view library_path) {
  if (const auto name = between(function, "at::_ops::", "::call("); !name.empty()) {
    return EntryPoint{"aten::" + std::string(without_overload(name))};
  }
  const auto node = between(function, "torch::autograd::generated::", "::apply(");
  if (!node.empty()) return EntryPoint{std::string(node)};
  constexpr std::pair<std::string_view, std::string_view> kLibraries[] = {
      {"libcublas", "cuBLAS"},     {"libcudnn", "cuDNN"},  {"libnccl", "NCCL"},
      {"libnvinfer", "TensorRT"},  {"libcufft", "cuFFT"},  {"libcusparse", "cuSPARSE"},
      {"libcusolver", "cuSOLVER"}, {"libcurand", "cuRAND"}};
  for (const auto& [file, library] : kLibraries) {
    if (!file_name(library_path).starts_with(file)) continue;
    return EntryPoint{
        std::string(function.empty() ? library : function.substr(0, function.find('('))), library};
  }
  return std::nullopt;
}

bool says_only_loader(const Words& name) {
  static const std::string words =
      std::string(kLoaderWords) + " train training val test eval rank next wait time";
  return name.has(kLoaderWords) && name.has_only(words);
}

}  // namespace gpuwhy
