#include "bitspike/engine/run/layer_runner.hpp"

#include "conversions.hpp"

namespace bitspike::bindings {

using namespace detail;

void bind_layer_runner(py::module_& module) {
  py::class_<BoundLayer>(module, "BoundLayer")
      .def_property_readonly("resolved", &BoundLayer::resolved)
      .def(
          "run",
          [](const BoundLayer& layer, const Tensor<float>& inputs, i64 first_sample,
             const std::optional<State>& state) {
            BoundLayer::Outcome outcome = layer.run(inputs, first_sample, state);
            return std::pair(std::move(outcome.signals), std::move(outcome.state));
          },
          WithoutGil());
  py::class_<LayerRunner>(module, "LayerRunner")
      .def(py::init<Simulator>(), WithoutGil())
      .def(
          "bind",
          [](const LayerRunner& runner, const std::string& layer,
             const std::optional<Tensor<float>>& weights, const std::optional<Tensor<float>>& bias,
             std::optional<float> range, u32 draw, bool redraws_faults, i64 rows,
             const std::vector<std::string>& signals) {
            return runner.bind(layer, {weights, bias, range, draw, redraws_faults, rows}, signals);
          },
          WithoutGil());
}

}  // namespace bitspike::bindings
