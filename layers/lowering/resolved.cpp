#include "bitspike/layers/lowering/resolved.hpp"

#include <cmath>

namespace bitspike::detail {
namespace {

template <class T>
Tensor<T> per_filter(const std::vector<T>& values) {
  return {{std::ssize(values)}, values};
}

std::string describe_operand(const ResolvedInputs& operand) {
  if (!operand.grid) return text("range ", operand.range);
  return text("the network's levels ", operand.grid->levels.low, " to ", operand.grid->levels.high);
}

std::string describe_arithmetic(const ResolvedLayer& layer) {
  if (layer.folded_into) return "folded into " + *layer.folded_into;
  if (!layer.arithmetic) {
    return !layer.output.unit ? "float32" : layer.passes_streams ? "streams" : "integer levels";
  }
  if (layer.neurons) {
    return text(
        layer.registers->bits.value(), "-bit state, in steps of ", layer.neurons->voltage_unit,
        ", overflow='", word_for(layer.registers->overflow, overflow_words()), "'",
        chip_of(*layer.arithmetic) != nullptr ? text(", as on ", chip_of(*layer.arithmetic)->name)
                                              : "");
  }
  if (!layer.variables.empty()) {
    std::vector<std::string> each;
    each.reserve(layer.variables.size());
    for (const auto& [name, format] : layer.variables)
      each.push_back(text(name, " ", format.bits, " bits of 2^", std::ilogb(format.unit)));
    return text(listed(each), ", overflow='",
                word_for(layer.registers.value().overflow, overflow_words()), "'");
  }
  if (!layer.operands.empty()) {
    return text(describe(*layer.arithmetic), ", operands of ", describe_operand(layer.operands[0]),
                " and ", describe_operand(layer.operands[1]));
  }
  if (!layer.inputs) return describe(*layer.arithmetic);
  if (const auto& grid = layer.inputs->grid) {
    return text(describe(*layer.arithmetic), ", the network's input levels ", grid->levels.low,
                " to ", grid->levels.high);
  }
  return describe(*layer.arithmetic) +
         (layer.inputs->are_spikes
              ? text(", input spikes up to ", layer.inputs->top)
              : text(", input range ",
                     layer.inputs->channel_ranges.empty() ? "" : "by channel up to ",
                     layer.inputs->range));
}

}  // namespace

std::vector<Memory> memories_of(const ResolvedLayer& layer) {
  std::vector<Memory> memories;
  if (const auto& scale = layer.to_levels) {
    memories = {{"multiplier", Word::with_sign(32), per_filter(scale->multiplier), true},
                {"bias", Word::with_sign(64), per_filter(scale->bias), true},
                {"shift", Word::with_sign(8), per_filter(scale->shift), true}};
  }
  for (const auto& [name, levels] : layer.first_values) {
    memories.push_back({"first_" + name, Word::with_sign(layer.variables.at(name).bits),
                        to_field<i32>(levels), false});
  }
  if (!layer.neurons) return memories;
  for (const auto& [name, levels, word] : layer.neurons->constants) {
    memories.push_back({name, word, to_field<i32>(levels), false});
  }
  return memories;
}

Fields to_fields(const ResolvedLayer& layer) {
  Fields fields = layer.arithmetic
                      ? to_fields(*layer.arithmetic)
                      : Fields{{{"arithmetic", layer.output.unit ? "levels" : "float"}}};
  auto& values = fields.values;
  if (layer.folds_batch_norm) values["fold_batch_norm"] = i64{*layer.folds_batch_norm};
  if (layer.folded_into) values["folded_into"] = *layer.folded_into;
  if (const auto& inputs = layer.inputs) {
    values["input_range"] = inputs->range;
    if (inputs->factor) values["input_factor"] = double{*inputs->factor};
    if (!inputs->channel_ranges.empty())
      values["channel_ranges"] = per_filter(inputs->channel_ranges);
  }
  if (!layer.operands.empty()) {
    values["operand_ranges"] = Tensor<float>({2}, {static_cast<float>(layer.operands[0].range),
                                                   static_cast<float>(layer.operands[1].range)});
  }
  if (layer.asked_range) values["asked_range"] = *layer.asked_range;
  if (layer.output.streams) values["output_range"] = layer.output.unit.value();
  if (layer.weights) values["weight_scale"] = per_filter(layer.weights->scales);
  if (layer.to_reals) values["output_factor"] = per_filter(layer.to_reals->scale);
  if (layer.registers) values.merge(to_fields(*layer.registers).values);
  if (const auto& neurons = layer.neurons) {
    values["input_unit"] = neurons->input_unit;
    values["voltage_unit"] = neurons->voltage_unit;
    if (neurons->current_unit) values["current_unit"] = *neurons->current_unit;
  }
  if (layer.voltage_range) values["voltage_range"] = *layer.voltage_range;
  if (!layer.variable_ranges.empty()) values["variable_ranges"] = per_filter(layer.variable_ranges);
  for (const auto& [name, format] : layer.variables)
    fields.groups["formats"].groups[name] = {{{"bits", format.bits}, {"unit", format.unit}}};
  for (const Memory& memory : memories_of(layer)) values[memory.name] = memory.values;
  return fields;
}

std::string describe(const ResolvedLayer& layer) {
  std::string words = describe_arithmetic(layer);
  if (layer.block) words += (layer.arithmetic ? ", through " : " by ") + describe(*layer.block);
  if (layer.output.streams && layer.arithmetic)
    words += text(", sends streams of range ", layer.output.unit.value());
  return words;
}

}  // namespace bitspike::detail
