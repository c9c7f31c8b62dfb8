#include "torch/operators.h"

#include <exception>

#include "runtime.h"

namespace gpuwhy::norm::python {
namespace {

bool is_none(const Object& tensor) { return tensor.is(torch->none); }

template <class Element = void>
Element* data_of(const Object& tensor) {
  return is_none(tensor) ? nullptr : tensor.method(torch->data_ptr).address<Element>();
}

// Of the first that is there.
Type type_of(std::initializer_list<Object> tensors) {
  for (const Object& tensor : tensors) {
    if (is_none(tensor)) continue;
    const Object dtype = tensor.get(torch->dtype);
    for (const Type type : {Type::kFloat32, Type::kFloat16, Type::kBFloat16}) {
      if (dtype.is(torch->types[static_cast<int>(type)])) return type;
    }
    throw Error("a tensor is not fp32, fp16 or bf16");
  }
  return Type::kFloat32;
}

Object like(const Object& parameter) {
  return is_none(parameter) ? parameter : torch->empty_like({parameter});
}

using norm::workspace_of;
std::size_t workspace_of(const GroupLayer& layer, const auto& /*call*/, const Options&) {
  return group_workspace_bytes(layer);
}

class OnDevice {
 public:
  explicit OnDevice(const Object& device)
      : before_(torch->exchange_device({device})), moved_(before_.integer() != device.integer()) {}
  OnDevice(const OnDevice&) = delete;
  ~OnDevice() {
    if (!moved_) return;
    PyObject *type, *value, *traceback;
    PyErr_Fetch(&type, &value, &traceback);
    Py_DecRef(PyObject_CallFunctionObjArgs(torch->restore_device.raw(), before_.raw(), nullptr));
    PyErr_Restore(type, value, traceback);
  }

 private:
  Object before_;
  bool moved_;
};

// The input, which sets the shape, layout and device of all else.
class Images {
 public:
  explicit Images(const Object& given) {
    const Object shape = given.get(torch->shape);
    format_ = torch->formats[shape.size() - 4];
    x = dense(given);
    samples = shape[0].integer();
    channels = static_cast<int>(shape[1].integer());
    for (int i = 2; i < shape.size(); ++i) rows *= shape[i].integer();
  }

  Object dense(const Object& tensor) const {
    return is_none(tensor) ? tensor : torch->contiguous({tensor}, format_);
  }
  Object empty() const { return torch->empty_like({x}); }
  Object floats(std::initializer_list<Object> sizes) const {
    return torch->new_empty({x, Object::tuple(sizes)}, torch->as_floats);
  }

  // Gives the layer its workspace and stream, and starts it on the input's device.
  template <class AnyLayer, class Call>
  void launch(void (*start)(const AnyLayer&, const Call&, const Options&), AnyLayer layer,
              const Call& call) const {
    const Object device = x.method(torch->get_device);
    const OnDevice on_device(device);
    const Object stream = torch->stream_of({device});
    layer.stream = stream.address<CUstream_st>();
    const Options options = *torch->options;
    layer.workspace_bytes = workspace_of(layer, call, options);
    const auto bytes = static_cast<std::int64_t>(layer.workspace_bytes);
    const Object workspace =
        bytes > 0 ? torch->allocate({Object::of(bytes), stream}) : Object::of(0);
    layer.workspace = workspace.address();

    // A launch waits while the stream's queue is full, and other threads must run meanwhile.
    std::exception_ptr failure;
    void* const thread = PyEval_SaveThread();
    try {
      start(layer, call, options);
    } catch (const std::exception&) {
      failure = std::current_exception();
    }
    PyEval_RestoreThread(thread);
    if (bytes > 0) torch->release({workspace});  // Only later work of this stream gets it.
    if (failure) std::rethrow_exception(failure);
  }

  Object x;
  std::int64_t samples = 0, rows = 1;
  int channels = 0;

 private:
  Object format_;
};

template <class Arguments>
Layer batch_layer(const Images& images, const Arguments& a, const Object& statistics) {
  auto* const mean = data_of<float>(statistics);
  return {.rows = images.samples * images.rows,
          .channels = images.channels,
          .type = type_of({a.x}),
          .parameter_type = type_of({a.weight, a.bias}),
          .training = a.training.truth(),
          .relu = a.relu.truth(),
          .input = data_of(images.x),
          .weight = data_of(a.weight),
          .bias = data_of(a.bias),
          .mean = mean,
          .inverse_std = mean + images.channels};
}

template <class Arguments>
GroupLayer group_layer(const Images& images, const Arguments& a, const Object& statistics) {
  auto* const mean = data_of<float>(statistics);
  const auto groups = static_cast<int>(statistics.get(torch->shape)[2].integer());
  return {.samples = static_cast<int>(images.samples),
          .rows = images.rows,
          .channels = images.channels,
          .groups = groups,
          .type = type_of({a.x}),
          .parameter_type = type_of({a.weight, a.bias}),
          .silu = a.silu.truth(),
          .input = data_of(images.x),
          .weight = data_of(a.weight),
          .bias = data_of(a.bias),
          .mean = mean,
          .inverse_std = mean + images.samples * groups};
}

}  // namespace

Normalised run(const BatchForward& a) {
  const Images images(a.x);
  const Object residual = images.dense(a.residual);
  Normalised result = {images.empty(), images.floats({Object::of(2), Object::of(images.channels)})};
  Layer layer = batch_layer(images, a, result.statistics);
  if (!is_none(a.running_mean)) layer.parameter_type = type_of({a.running_mean});
  images.launch(forward, layer,
                Forward{data_of(result.output), data_of(residual), data_of(a.running_mean),
                        data_of(a.running_var), data_of<std::int64_t>(a.batches_seen),
                        a.momentum.real(), a.eps.real()});
  return result;
}

Gradients run(const BatchBackward& a) {
  const Images images(a.x);
  const Object grad = images.dense(a.grad), output = images.dense(a.output);
  Gradients result = {images.empty(), like(a.weight), like(a.bias),
                      is_none(output) ? output : images.empty()};
  images.launch(backward, batch_layer(images, a, a.statistics),
                Backward{data_of(grad), data_of(result.input), data_of(result.weight),
                         data_of(result.bias), data_of(output), data_of(result.residual)});
  return result;
}

Normalised run(const GroupsForward& a) {
  const Images images(a.x);
  Normalised result = {images.empty(),
                       images.floats({Object::of(2), Object::of(images.samples), a.groups})};
  images.launch(group_forward, group_layer(images, a, result.statistics),
                GroupForward{data_of(result.output), a.eps.real()});
  return result;
}

Gradients run(const GroupsBackward& a) {
  const Images images(a.x);
  const Object grad = images.dense(a.grad);
  Gradients result = {images.empty()};
  if (a.of_parameters.truth()) result.weight = like(a.weight), result.bias = like(a.bias);
  images.launch(group_backward, group_layer(images, a, a.statistics),
                GroupBackward{data_of(grad), data_of(result.input), data_of(result.weight),
                              data_of(result.bias)});
  return result;
}

}  // namespace gpuwhy::norm::python
