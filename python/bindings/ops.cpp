#include "bitspike/ops/ops.hpp"
#include "conversions.hpp"

namespace bitspike::bindings {
namespace {

using Elements = std::variant<Tensor<float>, Tensor<std::int8_t>, Tensor<std::int32_t>,
                              Tensor<std::uint32_t>, Tensor<std::int64_t>, Tensor<std::uint64_t>>;

py::array elements_of(const DeviceArray& array) {
  auto bytes = std::make_unique<detail::HostBytes>();
  {
    const GilReleased released;
    const Interruptible interruptible;
    *bytes = array.download();
  }
  const void* data = bytes->get();
  const py::capsule owner(bytes.release(),
                          [](void* own) { delete static_cast<detail::HostBytes*>(own); });
  return {py::dtype(array.dtype()), array.shape(), data, owner};
}

DeviceArray viewing(const Elements& values) {
  return std::visit([](const auto& tensor) { return DeviceArray(tensor); }, values);
}

Gate gate_named(const std::string& word) {
  return detail::choose<Gate>("gate", word, {{"and", Gate::And}, {"xnor", Gate::Xnor}});
}

/// The arguments that all convolutions share.
struct Geometry {
  explicit Geometry(const py::dict& given)
      : options(detail::conv_options_from(to_fields(given))),
        layout(detail::choose<Layout>("layout", given["layout"].cast<std::string>(),
                                      {{"NCHW", Layout::NCHW}, {"NHWC", Layout::NHWC}})) {}
  ConvOptions options;
  Layout layout;
};

struct NativeAdder {
  explicit NativeAdder(const py::dict& given) : adder(detail::adder_from(to_fields(given))) {}
  Adder adder;
};

void bind_convolutions(py::module_& module) {
  py::class_<NativeAdder>(module, "Adder").def(py::init<const py::dict&>());
  py::class_<Geometry>(module, "Geometry").def(py::init<const py::dict&>());
  module.def(
      "dense_counts",
      [](const Streams& x, const Streams& w, const std::string& gate, const NativeAdder& adder,
         const Device& on) { return ops::dense_counts(x, w, gate_named(gate), on, adder.adder); },
      WithoutGil());
  module.def(
      "conv2d_counts",
      [](const Streams& x, const Streams& w, const std::string& gate, const NativeAdder& adder,
         const Geometry& geometry, const Device& on) {
        return ops::conv2d_counts(x, w, gate_named(gate), on, geometry.options, geometry.layout,
                                  adder.adder);
      },
      WithoutGil());
  module.def(
      "conv2d",
      [](const DeviceArray& x, const DeviceArray& w, const std::optional<DeviceArray>& bias,
         const Geometry& geometry, const Device& on) {
        return ops::conv2d(x, w, bias, on, geometry.options, geometry.layout);
      },
      WithoutGil());
  module.def(
      "conv2d_int8",
      [](const DeviceArray& x, const DeviceArray& w,
         const std::optional<Tensor<std::int32_t>>& bias, const Tensor<std::int32_t>& multiplier,
         std::int64_t shift, const std::array<std::int64_t, 3>& zeros, const Geometry& geometry,
         const Device& on) {
        return ops::conv2d_int8(x, w, {bias, multiplier, shift, zeros[0], zeros[1], zeros[2]}, on,
                                geometry.options, geometry.layout);
      },
      WithoutGil());
}

}  // namespace

void bind_ops(py::module_& module) {
  py::class_<DeviceArray>(module, "DeviceArray")
      .def(py::init(&viewing), py::keep_alive<1, 2>())
      .def_property_readonly("shape", &DeviceArray::shape)
      .def_property_readonly("dtype", &DeviceArray::dtype)
      .def_property_readonly("device", &DeviceArray::device)
      .def("to", &DeviceArray::to, WithoutGil())
      .def("copy_on", &DeviceArray::copy_on, WithoutGil())
      .def("numpy", &elements_of);

  module.def("add", &ops::add, WithoutGil());
  module.def("subtract", &ops::subtract, WithoutGil());
  module.def("multiply", &ops::multiply, WithoutGil());
  module.def("divide", &ops::divide, WithoutGil());
  module.def("sum", &ops::sum, WithoutGil());
  bind_convolutions(module);

  py::class_<ops::OutputAndState>(module, "OutputAndState")
      .def_readonly("output", &ops::OutputAndState::output)
      .def_readonly("state", &ops::OutputAndState::state);
  module.def("causal_conv1d", &ops::causal_conv1d, WithoutGil());
  module.def("gated_delta", &ops::gated_delta, WithoutGil());
}

}  // namespace bitspike::bindings
