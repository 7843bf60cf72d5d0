#include "bitspike/engine/network/network.hpp"

#include "bitspike/engine/compile/placement.hpp"
#include "conversions.hpp"

namespace bitspike::bindings {

void bind_network(py::module_& module) {
  py::class_<AnyLayer>(module, "Layer")
      .def(py::init([](const py::dict& fields) { return detail::layer_from(to_fields(fields)); }))
      .def("fields", [](const AnyLayer& layer) { return to_dict(detail::to_fields(*layer)); })
      .def("arguments", [](const AnyLayer& layer) { return to_dict(layer->arguments()); })
      .def("output_shape", [](const AnyLayer& layer, const std::vector<Shape>& edges) {
        return detail::output_shape(*layer, edges);
      });

  using NamedLayers = std::vector<std::pair<std::string, AnyLayer>>;
  py::class_<Network>(module, "Network")
      .def(py::init<const std::vector<AnyLayer>&, const Shape&>())
      .def(py::init<const NamedLayers&, const std::vector<Edge>&, Shape,
                    const std::optional<std::string>&>())
      .def_property_readonly("input_shape", &Network::input_shape)
      .def_property_readonly("has_state", &Network::has_state)
      .def_property_readonly("edges", &Network::edges)
      .def_property_readonly("delayed_edges", &Network::delayed_edges)
      .def_property_readonly("output", [](const Network& network) { return network.output().name; })
      .def_property_readonly("output_shape", &Network::output_shape)
      .def_property_readonly(
          "nodes",
          [](const Network& network) {
            py::list nodes;
            for (const auto& node : network.nodes()) {
              nodes.append(py::make_tuple(node.name, AnyLayer(node.layer), node.output_shape));
            }
            return nodes;
          })
      .def("most_spikes",
           [](const Network& network, std::optional<std::int64_t> input_spikes) {
             std::vector<std::int64_t> tops;
             for (const auto& spikes : detail::spikes_into(network, input_spikes))
               tops.push_back(spikes ? spikes->top : 0);
             return tops;
           })
      .def("save", &Network::save, WithoutGil());
  module.def("load", &load, WithoutGil());
}

}  // namespace bitspike::bindings
