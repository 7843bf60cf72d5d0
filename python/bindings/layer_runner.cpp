#include "bitspike/engine/run/layer_runner.hpp"

#include "conversions.hpp"

namespace bitspike::bindings {

using namespace detail;

namespace {

using Stream = std::optional<std::uintptr_t>;

std::shared_ptr<void> in_order_with(const Device& device, Stream stream) {
  return stream ? device.backend().in_order_with(*stream) : nullptr;
}

}  // namespace

void bind_layer_runner(py::module_& module) {
  module.attr("nan_tally") = int{ClipSite::nan};
  py::class_<BoundLayer>(module, "BoundLayer")
      .def_property_readonly("resolved", &BoundLayer::resolved)
      .def_property_readonly("made", [](const BoundLayer& layer) { return layer.made(); })
      .def(
          "run",
          [](const BoundLayer& layer, const DeviceArray& inputs, i64 first_sample,
             const std::optional<State>& state, Stream stream) {
            const auto in_order = in_order_with(inputs.device(), stream);
            BoundLayer::Outcome outcome = layer.run(inputs, first_sample, state);
            return std::pair(std::move(outcome.signals), std::move(outcome.state));
          },
          WithoutGil());
  py::class_<LayerRunner>(module, "LayerRunner")
      .def(py::init<Simulator, Device>(), WithoutGil())
      .def(
          "bind",
          [](const LayerRunner& runner, const std::string& layer,
             const std::optional<DeviceArray>& weights, const std::optional<DeviceArray>& bias,
             const std::optional<DeviceArray>& range, u32 draw, bool redraws_faults, i64 rows,
             const std::vector<std::string>& signals, Stream stream) {
            const auto in_order = in_order_with(runner.device(), stream);
            return runner.bind(layer, {weights, bias, range, draw, redraws_faults, rows, stream},
                               signals);
          },
          WithoutGil());
}

}  // namespace bitspike::bindings
