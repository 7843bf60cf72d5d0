#include "bitspike/layers/lowering/resolved.hpp"

#include "conversions.hpp"

namespace bitspike::bindings {

using namespace detail;

void bind_resolved(py::module_& module) {
  py::class_<Word>(module, "Word")
      .def_readonly("bits", &Word::bits)
      .def_property_readonly("encoding", [](const Word& word) {
        return std::array{"float32", "two's complement",
                          "unsigned"}[static_cast<int>(word.encoding)];
      });
  py::class_<ResolvedInputs>(module, "ResolvedInputs")
      .def_readonly("range", &ResolvedInputs::range)
      .def_readonly("top", &ResolvedInputs::top)
      .def_property_readonly("grid",
                             [](const ResolvedInputs& inputs) -> std::optional<py::tuple> {
                               if (!inputs.grid) return {};
                               const auto& [units, levels] = *inputs.grid;
                               return py::make_tuple(units, levels.low, levels.high);
                             })
      .def_readonly("are_spikes", &ResolvedInputs::are_spikes);
  py::class_<ResolvedWeights>(module, "ResolvedWeights")
      .def_property_readonly("levels",
                             [](const ResolvedWeights& weights) {
                               return is_resident(weights.levels) ? Tensor<i32>() : weights.levels;
                             })
      .def_readonly("scales", &ResolvedWeights::scales)
      .def_readonly("factors", &ResolvedWeights::factors)
      .def_readonly("one", &ResolvedWeights::one)
      .def_readonly("zero", &ResolvedWeights::zero)
      .def_readonly("word", &ResolvedWeights::word);
  py::class_<ResolvedLfsr>(module, "ResolvedLfsr")
      .def_readonly("taps", &ResolvedLfsr::taps)
      .def_readonly("word", &ResolvedLfsr::word)
      .def("seeds", [](const ResolvedLfsr& lfsr, const std::vector<i64>& samples) {
        return lfsr.seeds(samples);
      });
  py::class_<NeuronFormat>(module, "NeuronFormat")
      .def_readonly("bits", &NeuronFormat::bits)
      .def_readonly("coefficient_bits", &NeuronFormat::coefficient_bits);
  py::class_<Memory>(module, "Memory")
      .def_readonly("name", &Memory::name)
      .def_readonly("word", &Memory::word)
      .def_readonly("values", &Memory::values)
      .def_readonly("by_filter", &Memory::by_filter);
  py::class_<Part>(module, "Part")
      .def_readonly("operands", &Part::operands)
      .def_readonly("result", &Part::result)
      .def("circuit", [](const Part& part) { return to_dict(to_fields(part.circuit)); });
  py::class_<ResolvedLayer>(module, "ResolvedLayer")
      .def_readonly("name", &ResolvedLayer::name)
      .def_readonly("input_shape", &ResolvedLayer::input_shape)
      .def_readonly("weight_shape", &ResolvedLayer::weight_shape)
      .def_property_readonly("output_shape",
                             [](const ResolvedLayer& layer) { return layer.output.shape; })
      .def_property_readonly("has_signed_inputs",
                             [](const ResolvedLayer& layer) { return !layer.input.non_negative; })
      .def_property_readonly("input_unit",
                             [](const ResolvedLayer& layer) { return layer.input.unit; })
      .def_property_readonly(
          "takes_streams",
          [](const ResolvedLayer& layer) { return layer.input.streams.has_value(); })
      .def_property_readonly("sent_cycles",
                             [](const ResolvedLayer& layer) {
                               return layer.output.streams ? layer.output.streams->length : 0;
                             })
      .def_readonly("is_absorbed", &ResolvedLayer::is_absorbed)
      .def_readonly("folded_into", &ResolvedLayer::folded_into)
      .def_readonly("selected", &ResolvedLayer::selected)
      .def("weight_streams", [](const ResolvedLayer& layer) { return layer.weight_streams(); })
      .def_property_readonly("voltage_unit",
                             [](const ResolvedLayer& layer) {
                               return layer.neurons ? layer.neurons->voltage_unit : 1.0;
                             })
      .def_property_readonly("drive_unit",
                             [](const ResolvedLayer& layer) {
                               return layer.neurons ? layer.neurons->input_unit : 1.0;
                             })
      .def_readonly("inputs", &ResolvedLayer::inputs)
      .def_readonly("operands", &ResolvedLayer::operands)
      .def_readonly("weights", &ResolvedLayer::weights)
      .def_readonly("input_lfsr", &ResolvedLayer::input_lfsr)
      .def_readonly("weight_lfsr", &ResolvedLayer::weight_lfsr)
      .def_readonly("registers", &ResolvedLayer::registers)
      .def_property_readonly("variables",
                             [](const ResolvedLayer& layer) {
                               std::map<std::string, std::pair<i64, double>> formats;
                               for (const auto& [name, format] : layer.variables)
                                 formats[name] = {format.bits, format.unit};
                               return formats;
                             })
      .def_readonly("sum_units", &ResolvedLayer::sum_units)
      .def_readonly("sum_bias", &ResolvedLayer::sum_bias)
      .def_readonly("parts", &ResolvedLayer::parts)
      .def_property_readonly("output_value",
                             [](const ResolvedLayer& layer) { return layer.output.id; })
      .def_readonly("signals", &ResolvedLayer::signals)
      .def_property_readonly("memories", &memories_of)
      .def_property_readonly("design",
                             [](const ResolvedLayer& layer) -> std::optional<py::dict> {
                               if (!layer.arithmetic) return {};
                               return to_dict(to_fields(layer));
                             })
      .def("__str__", [](const ResolvedLayer& layer) { return describe(layer); });
}

}  // namespace bitspike::bindings
