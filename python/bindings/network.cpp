#include "bitspike/engine/network/network.hpp"

#include "bitspike/engine/compile/placement.hpp"
#include "conversions.hpp"

namespace bitspike::bindings {
namespace {

using detail::Effect;
using detail::Role;

const std::map<Role, std::string> role_words{{Role::weighted, "weighted"},
                                             {Role::neuron, "neuron"},
                                             {Role::product, "product"},
                                             {Role::follows_input, "follows_input"},
                                             {Role::real, "real"}};
const std::map<Effect, std::string> effect_words{{Effect::other, "other"},
                                                 {Effect::moves, "moves"},
                                                 {Effect::adds, "adds"},
                                                 {Effect::picks, "picks"},
                                                 {Effect::rectifies, "rectifies"}};

}  // namespace

void bind_network(py::module_& module) {
  py::class_<AnyLayer>(module, "Layer")
      .def(py::init([](const py::dict& fields) { return detail::layer_from(to_fields(fields)); }))
      .def("fields", [](const AnyLayer& layer) { return to_dict(detail::to_fields(*layer)); })
      .def("derived", [](const AnyLayer& layer) { return to_dict(layer->derived()); })
      .def_property_readonly("role",
                             [](const AnyLayer& layer) { return role_words.at(layer->role()); })
      .def_property_readonly("effect",
                             [](const AnyLayer& layer) { return effect_words.at(layer->effect()); })
      .def_property_readonly(
          "fires", [](const AnyLayer& layer) { return detail::fired(*layer).has_value(); })
      .def_property_readonly(
          "joins", [](const AnyLayer& layer) { return detail::joining(*layer) != nullptr; })
      .def_property_readonly("is_activation",
                             [](const AnyLayer& layer) { return layer->is_activation(); })
      .def_property_readonly("state_needs_range",
                             [](const AnyLayer& layer) { return layer->needs_range({}); })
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
      .def("sole_norms",
           [](const Network& network) {
             const std::vector<int> readers = detail::count_readers(network);
             std::vector<std::pair<std::string, std::string>> pairs;
             for (const auto& node : network.nodes()) {
               if (detail::sole_norm(node, readers))
                 pairs.emplace_back(network.nodes()[node.sources[0]].name, node.name);
             }
             return pairs;
           })
      .def("save", &Network::save, WithoutGil());
  module.def("load", &load, WithoutGil());
}

}  // namespace bitspike::bindings
