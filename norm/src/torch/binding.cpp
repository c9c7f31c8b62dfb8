// The functions that Python gets. Those for autograd stand in for the methods of the same names in
// python/gpuwhy/norm/_autograd.py, and keep the same things in the context.
#include <span>
#include <utility>

#include "torch/operators.h"

namespace gpuwhy::norm::python {
namespace {

using Arguments = std::span<PyObject* const>;

template <class Call>
Call unpack(Arguments arguments) {
  constexpr std::size_t kCount = sizeof(Call) / sizeof(PyObject*);
  if (arguments.size() != kCount) throw Error("wrong number of arguments");
  return [&]<std::size_t... kIndex>(std::index_sequence<kIndex...>) {
    return Call{Object::borrowed(arguments[kIndex])...};
  }
  (std::make_index_sequence<kCount>());
}

// After the context come the inputs that have a gradient, and then a tuple of all the others.
template <class Call>
Call unpack_for_autograd(Arguments arguments) {
  std::vector<PyObject*> all(arguments.begin() + 1, arguments.end());
  if (all.empty()) throw Error("wrong number of arguments");
  const Object others = Object::borrowed(all.back());
  all.pop_back();
  for (int i = 0, count = others.size(); i < count; ++i) all.push_back(others[i].raw());
  return unpack<Call>(all);
}

template <class Call>
Object forward_operator(PyObject*, Arguments arguments) {
  const Normalised result = run(unpack<Call>(arguments));
  return Object::tuple({result.output, result.statistics});
}

template <class Call>
Object backward_operator(PyObject*, Arguments arguments) {
  const Gradients result = run(unpack<Call>(arguments));
  return Object::tuple({result.input, result.weight, result.bias, result.residual});
}

Object flag(bool value) { return Object::of(value); }

Object batch_forward(PyObject*, Arguments arguments) {
  const Object context = Object::borrowed(arguments[0]);
  const auto a = unpack_for_autograd<BatchForward>(arguments);
  const Normalised result = run(a);
  const bool adds = !a.residual.is(torch->none);
  context.set(torch->settings, Object::tuple({a.training, a.relu, a.eps, flag(adds)}));
  context.set(torch->to_save, Object::tuple({a.x, a.weight, a.bias,
                                             adds && a.relu.truth() ? result.output : torch->none,
                                             result.statistics}));
  return result.output;
}

Object batch_backward(const Object& saved, const Object& settings, const Object& grad) {
  const Gradients result = run(BatchBackward{saved[0], saved[1], saved[2], saved[3], grad, saved[4],
                                             settings[0], settings[1]});
  const Object& none = torch->none;
  const bool passes = settings[3].truth() && result.residual.is(none);
  return Object::tuple(
      {result.input, result.weight, result.bias, passes ? grad : result.residual, none});
}

Object groups_forward(PyObject*, Arguments arguments) {
  const Object context = Object::borrowed(arguments[0]);
  const auto a = unpack_for_autograd<GroupsForward>(arguments);
  const Normalised result = run(a);
  const auto learns = [](const Object& parameter) {
    return !parameter.is(torch->none) && parameter.get(torch->requires_grad).truth();
  };
  context.set(torch->settings,
              Object::tuple({a.silu, flag(learns(a.weight) || learns(a.bias)), a.eps}));
  context.set(torch->to_save, Object::tuple({a.x, a.weight, a.bias, result.statistics}));
  return result.output;
}

Object groups_backward(const Object& saved, const Object& settings, const Object& grad) {
  const Gradients result =
      run(GroupsBackward{saved[0], saved[1], saved[2], grad, saved[3], settings[0], settings[1]});
  const Object& none = torch->none;
  return Object::tuple({result.input, result.weight, result.bias, none});
}

// Whether PyTorch must see the operators. A batch of gradients, as in a vectorised Jacobian, has no
// memory of its own.
bool is_transformed(const Object& grad) {
  for (int i = 0; i < torch->transformations.size(); ++i) {
    if (torch->transformations[i]({}).truth()) return true;
  }
  return torch->forward_level({}).integer() >= 0 || !grad.type().is(torch->tensor) ||
         !torch->has_storage({grad}).truth();
}

template <auto kBackward>
Object apply_node(PyObject* self, Arguments arguments) {
  const Object context = Object::borrowed(self), grad = unpack<Object>(arguments);
  if (is_transformed(grad)) return torch->python_backward({context, grad});
  return kBackward(context.get(torch->saved), context.get(torch->settings), grad);
}

template <Object (*kBody)(PyObject*, Arguments)>
PyObject* called(PyObject* self, PyObject* const* arguments, std::intptr_t count) {
  try {
    if (count == 0) throw Error("wrong number of arguments");
    return kBody(self, {arguments, static_cast<std::size_t>(count)}).release();
  } catch (const Raised&) {
    return nullptr;
  } catch (const std::exception& error) {
    return PyErr_Format(torch->error.raw(), "gpuwhy.norm: %s", error.what());
  }
}

PyMethodDef functions[] = {{"batch_norm", called<forward_operator<BatchForward>>},
                           {"batch_norm_backward", called<backward_operator<BatchBackward>>},
                           {"group_norm", called<forward_operator<GroupsForward>>},
                           {"group_norm_backward", called<backward_operator<GroupsBackward>>},
                           {"BatchNorm_forward", called<batch_forward>},
                           {"GroupNorm_forward", called<groups_forward>}};
PyMethodDef methods[] = {{"BatchNorm_apply", called<apply_node<batch_backward>>},
                         {"GroupNorm_apply", called<apply_node<groups_backward>>}};

}  // namespace

// Reads PyTorch's names from the object's attributes, and adds the functions to them.
extern "C" [[gnu::visibility("default")]] void gpuwhy_norm_bind(PyObject* names) {
  try {
    torch = new Torch{Object::borrowed(names)};
    for (PyMethodDef& function : functions) {
      torch->given.set(Object::name(function.name),
                       Object::owned(PyCFunction_NewEx(&function, nullptr, nullptr)));
    }
    for (PyMethodDef& method : methods) {
      torch->given.set(Object::name(method.name),
                       Object::owned(PyDescr_NewMethod(torch->find("node").raw(), &method)));
    }
  } catch (const Raised&) {
    return;  // ctypes raises it.
  }
}

}  // namespace gpuwhy::norm::python
