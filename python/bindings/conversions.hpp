// Tensors are NumPy arrays, and fields are dictionaries. The package checks users' arguments and
// gives them the types expected here.
#pragma once

#include <pybind11/numpy.h>
#include <pybind11/pybind11.h>
#include <pybind11/stl.h>
#include <pybind11/stl/filesystem.h>

#include "bitspike/bitstream/generators.hpp"
#include "bitspike/bitstream/streams.hpp"
#include "gil.hpp"

namespace bitspike::bindings {

namespace py = pybind11;

/// The tensors in the result are views of the dictionary's arrays.
inline detail::Fields to_fields(const py::dict& dictionary) {
  detail::Fields fields;
  for (const auto& [key, value] : dictionary) {
    const auto name = key.cast<std::string>();
    if (py::isinstance<py::dict>(value)) {
      fields.groups[name] = to_fields(value.cast<py::dict>());
    } else if (py::isinstance<py::array>(value)) {
      std::visit([&](const auto& tensor) { fields.values[name] = tensor; },
                 value.cast<AnyTensor>());
    } else if (!value.is_none()) {
      fields.values[name] = value.cast<detail::Field>();
    }
  }
  return fields;
}

inline py::dict to_dict(const detail::Fields& fields) {
  py::dict dictionary = py::cast(fields.values);
  for (const auto& [name, group] : fields.groups) dictionary[py::str(name)] = to_dict(group);
  return dictionary;
}

inline Coding coding_named(const std::string& word) {
  return detail::choose("coding", word, detail::codings());
}

/// Lets Python see Ctrl-C and draw progress during a run.
inline auto reporting(py::handle report) {
  return [report](auto... counts) {
    const GilHeld held;
    check_signals();
    report(counts...);
  };
}

void bind_dlpack(py::module_& module);
void bind_streams(py::module_& module);
void bind_layer_runner(py::module_& module);
void bind_ops(py::module_& module);
void bind_network(py::module_& module);
void bind_resolved(py::module_& module);
void bind_result(py::module_& module);
void bind_simulator(py::module_& module);
void bind_spikes(py::module_& module);
void bind_trace(py::module_& module);

}  // namespace bitspike::bindings

/// A coding is given as its word.
template <>
struct pybind11::detail::type_caster<bitspike::Coding> {
  PYBIND11_TYPE_CASTER(bitspike::Coding, const_name("str"));

  bool load(handle source, bool /*convert*/) {
    value = bitspike::bindings::coding_named(source.cast<std::string>());
    return true;
  }
};

/// A generator is given as its fields.
template <>
struct pybind11::detail::type_caster<bitspike::Generator> {
  PYBIND11_TYPE_CASTER(bitspike::Generator, const_name("dict"));

  bool load(handle source, bool /*convert*/) {
    value = bitspike::detail::generator_from(bitspike::bindings::to_fields(source.cast<dict>()));
    return true;
  }
};

/// Neither way copies: an argument is a view for the length of the call, and a result shares.
template <class T>
struct pybind11::detail::type_caster<bitspike::Tensor<T>> {
  using Array = array_t<T, array::c_style>;
  PYBIND11_TYPE_CASTER(bitspike::Tensor<T>, const_name("numpy.ndarray"));

  bool load(handle source, bool /*convert*/) {
    if (!Array::check_(source)) return false;
    const auto values = reinterpret_borrow<Array>(source);
    value =
        bitspike::Tensor<T>::view({values.shape(), values.shape() + values.ndim()}, values.data());
    return true;
  }

  static handle cast(const bitspike::Tensor<T>& tensor, return_value_policy /*policy*/,
                     handle /*parent*/) {
    using Storage = std::shared_ptr<const T>;
    const capsule owner(new Storage(tensor.storage()),
                        [](void* storage) { delete static_cast<Storage*>(storage); });
    return Array(tensor.shape(), tensor.data(), owner).release();
  }
};
