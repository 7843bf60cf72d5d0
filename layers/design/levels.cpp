#include "bitspike/layers/design/levels.hpp"

#include "bitspike/core/finite.hpp"
#include "bitspike/core/rules/weights.h"
#include "bitspike/layers/neurons/per_neuron.hpp"

namespace bitspike::detail {
namespace {

using Scale = Levels::Scale;

const std::map<std::string, Levels::Rounding> roundings{{"nearest", Levels::Rounding::Nearest},
                                                        {"half_up", Levels::Rounding::HalfUp},
                                                        {"floor", Levels::Rounding::Floor},
                                                        {"ceil", Levels::Rounding::Ceil}};
const std::map<std::string, bool> tops{{"2^n", true}, {"2^n-1", false}};
const std::map<std::string, Scale> scale_names{
    {"channel", Scale::Channel}, {"channel_power_of_two", Scale::ChannelPowerOfTwo},
    {"tensor", Scale::Tensor},   {"power_of_two", Scale::PowerOfTwo},
    {"none", Scale::None},       {"levels", Scale::Given}};

}  // namespace

void validate(const Levels& levels) {
  require_between("grid_bits", levels.grid_bits.value_or(1), 1, 24);
  if (levels.grid_bits && levels.scale == Scale::Given) {
    fail("numbers that are levels already take no grid_bits");
  }
  require_between("load_bits", levels.load_bits.value_or(1), 1, 25);
  require_between("load_cycles", levels.load_cycles, 1, 1 << 16);
  if (!levels.load_bits && levels.load_cycles != 1) fail("load_cycles needs load_bits");
  if (!levels.unit.empty() && levels.scale) fail("unit takes the place of scale; give one of them");
  for (const float unit : levels.unit) {
    if (!(unit >= 0x1p-126 && unit <= 0x1p100))
      fail("a unit must be from 2^-126 to 2^100, not ", unit);
  }
}

float scale_for(const Levels& levels, float largest) {
  if (!depends_on_data(levels)) return 1;
  return is_power_of_two(levels) ? finite_real("the scale", power_of_two_from(largest)) : largest;
}

bool is_power_of_two(const Levels& levels) {
  return levels.scale == Scale::PowerOfTwo || levels.scale == Scale::ChannelPowerOfTwo;
}

bool depends_on_data(const Levels& levels) {
  return levels.scale != Scale::None && !are_given(levels);
}

bool are_given(const Levels& levels) {
  return levels.scale == Scale::Given || !levels.unit.empty();
}

bool keeps_own_levels(const Levels& levels) {
  return !levels.scale && levels.unit.empty() && !levels.grid_bits &&
         levels.rounding == Levels().rounding;
}

bool rounds_own_inputs(const Levels& inputs) {
  return inputs.rounding != Levels().rounding || inputs.grid_bits || are_given(inputs) ||
         has_channel_ranges(inputs);
}

bool is_by_channel(const Levels& weights) {
  return weights.scale.value_or(Scale::Channel) == Scale::Channel ||
         weights.scale == Scale::ChannelPowerOfTwo;
}

bool has_channel_ranges(const Levels& inputs) { return inputs.scale && is_by_channel(inputs); }

Tensor<i32> missing_bits(const Levels& levels, int bits, i64 length) {
  std::vector<i32> missing;
  for (i64 cycle = 1; levels.load_bits && cycle <= length; ++cycle) {
    const i64 left =
        levels.grid_bits.value_or(bits) + 1 - (cycle / levels.load_cycles + 1) * *levels.load_bits;
    if (left <= 0) break;
    missing.push_back(static_cast<i32>(left));
  }
  const Shape cycles{std::ssize(missing)};
  return {cycles, std::move(missing)};
}

Fields to_fields(const Levels& levels) {
  Fields fields;
  if (levels.rounding != Levels().rounding)
    fields.values["rounding"] = word_for(levels.rounding, roundings);
  if (!levels.reaches_top) fields.values["top"] = word_for(false, tops);
  if (levels.scale) fields.values["scale"] = word_for(*levels.scale, scale_names);
  if (levels.grid_bits) fields.values["grid_bits"] = *levels.grid_bits;
  if (!levels.is_signed) fields.values["signed"] = i64{0};
  if (levels.load_bits) fields.values["load_bits"] = *levels.load_bits;
  if (levels.load_cycles != 1) fields.values["load_cycles"] = levels.load_cycles;
  if (levels.unit.size() == 1) fields.values["unit"] = double{levels.unit[0]};
  if (levels.unit.size() > 1)
    fields.values["unit"] = Tensor({std::ssize(levels.unit)}, levels.unit);
  return fields;
}

Levels levels_from(const Fields& fields) {
  Levels levels{chosen(fields, "rounding", roundings, Levels().rounding),
                chosen(fields, "top", tops, true)};
  if (fields.values.contains("scale"))
    levels.scale = choose("scale", fields.word("scale"), scale_names);
  levels.grid_bits = fields.find<i64>("grid_bits");
  levels.is_signed = fields.find<i64>("signed") != 0;
  levels.load_bits = fields.find<i64>("load_bits");
  levels.load_cycles = fields.find<i64>("load_cycles").value_or(1);
  if (const auto unit = find_per_neuron(fields, "unit")) {
    const Tensor<double>& each = unit->values();
    if (each.size() == 0 || each.shape().size() > 1)
      fail("unit must be a number, or one for each filter, not shape ", shape_text(each.shape()));
    levels.unit.assign(each.begin(), each.end());
  }
  validate(levels);
  return levels;
}

}  // namespace bitspike::detail
