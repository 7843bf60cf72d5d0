#include "bitspike/layers/lowering/stochastic/generators.hpp"

#include "bitspike/bitstream/sequences.hpp"
#include "bitspike/bitstream/sources.hpp"
#include "bitspike/core/steps/resident.hpp"

namespace bitspike::detail {
namespace {

/// The generator, with any seeds of GEO's rule spelt out: each stream's is `place` into the period.
Generator with_seeds(Generator generator, i64 streams, const std::function<i64(i64)>& place) {
  auto* lfsr = std::get_if<Lfsr>(&generator);
  if (lfsr == nullptr || !lfsr->geo_seeds) return generator;
  std::vector<i32> seeds(streams);
  for (i64 i = 0; i < streams; ++i)
    seeds[i] = static_cast<i32>(place(i) % ((i64{1} << lfsr->bits) - 1) + 1);
  lfsr->seeds = {{streams}, std::move(seeds)};
  lfsr->geo_seeds = false;
  lfsr->geo_channels.reset();
  return generator;
}

/// The channel whose seeds this one has under GEO's rule.
i64 seeded_as(i64 channel, const Generator& generator) {
  const std::optional<i64>& period = std::get<Lfsr>(generator).geo_channels;
  return period ? channel % *period : channel;
}

/// With the seeds of so many weights, which under GEO's rule depend on their signs.
Generator weight_generator(const Stochastic& design, const Convolution& shape, i64 weights,
                           const std::function<bool(i64)>& is_negative) {
  const auto geo_place = [&](i64 index) {
    const Lfsr::GeoSpan span = std::get<Lfsr>(design.weights).geo_span;
    const i64 alike = span == Lfsr::GeoSpan::Column ? shape.columns.kernel
                      : span == Lfsr::GeoSpan::Tap  ? shape.taps()
                                                    : 1;
    const i64 channel = seeded_as(index % shape.fan_in() / shape.taps(), design.weights);
    return (is_negative(index) ? 37 : 67) + (channel * shape.taps() + index % shape.taps()) / alike;
  };
  return with_seeds(design.weights, weights, geo_place);
}

}  // namespace

Generator input_generator(const Stochastic& design, const Convolution& shape) {
  const auto padded_index = [&](i64 index) {
    const auto padded = [](const Axis& axis) {
      return i64{axis.pad_before} + axis.size + axis.pad_after;
    };
    const i64 row = index / shape.columns.size % shape.rows.size + shape.rows.pad_before;
    const i64 column = index % shape.columns.size + shape.columns.pad_before;
    const i64 channel = seeded_as(index / shape.input_pixels(), design.inputs);
    return (channel * padded(shape.rows) + row) * padded(shape.columns) + column;
  };
  return with_seeds(design.inputs, shape.inputs(), padded_index);
}

std::optional<GeneratorBank> bank_by_sign(const Stochastic& design, const Convolution& shape,
                                          int node) {
  const auto* lfsr = std::get_if<Lfsr>(&design.weights);
  if (lfsr == nullptr || !lfsr->geo_seeds) return {};
  const i64 fan_in = shape.fan_in();
  GeneratorBank bank = make_bank(
      weight_generator(design, shape, 2 * fan_in, [&](i64 index) { return index >= fan_in; }),
      design.length, Use::weights, node, 2 * fan_in, fan_in);
  bank.places = bank.places.reshaped({2, fan_in});
  return bank;
}

GeneratorBank weight_bank(const Stochastic& design, const Convolution& shape,
                          const Tensor<i32>& levels, int node) {
  std::optional<GeneratorBank> bank = bank_by_sign(design, shape, node);
  if (!bank)
    return make_bank(design.weights, design.length, Use::weights, node, levels.size(),
                     shape.fan_in());
  bank->count = levels.size();
  bank->places =
      is_resident(levels) ? resident_tensor<u32>({levels.size()}) : places_of(levels, bank->places);
  return *bank;
}

Encoder input_encoder(const Stochastic& design, const Convolution& shape, int rails) {
  Encoder encoder{{rails, design.coding == Coding::Bipolar}, design.length, shape.channels, [=] {
                    return registers_of(input_generator(design, shape), design.length,
                                        shape.inputs(), shape.inputs());
                  }};
  if (!is_counter(design.multiplier)) return encoder;
  const bool is_offset = design.multiplier == Multiplier::SignedCounter;
  encoder.selects = {shape.inputs(), design.length,
                     width_of(design.inputs, design.length) + (is_offset ? 1 : 0), rails,
                     is_offset};
  return encoder;
}

std::function<Fields()> weight_registers(const Stochastic& design, const Convolution& shape) {
  return [=] {
    const auto* lfsr = std::get_if<Lfsr>(&design.weights);
    const bool by_sign = lfsr != nullptr && lfsr->geo_seeds;
    const i64 fan_in = shape.fan_in(), streams = fan_in * (by_sign ? 2 : shape.filters);
    Fields fields = registers_of(
        weight_generator(design, shape, streams, [&](i64 index) { return index >= fan_in; }),
        design.length, streams, fan_in);
    fields.values["by_sign"] = i64{by_sign};
    return fields;
  };
}

void resolve_lfsrs(ResolvedLayer& layer, const Stochastic& design, const Convolution& shape) {
  // Seeds for each stream are many, so `seeded` spells them out only when they are asked for.
  const auto resolve = [&](const Generator& generator, const std::function<Generator()>& seeded,
                           i64 streams, i64 inputs) -> std::optional<ResolvedLfsr> {
    const auto* lfsr = std::get_if<Lfsr>(&generator);
    if (lfsr == nullptr) return {};
    return ResolvedLfsr{tap_mask(*lfsr),
                        {lfsr->bits, Word::Encoding::magnitude},
                        [=, length = design.length](const std::vector<i64>& samples) {
                          return first_states(std::get<Lfsr>(seeded()), length, streams, inputs,
                                              samples);
                        }};
  };
  const Tensor<i32>& levels = layer.weights.value().levels;
  layer.input_lfsr = resolve(
      design.inputs, [=] { return input_generator(design, shape); }, shape.inputs(),
      shape.inputs());
  const auto of_weights = [=] {
    return weight_generator(design, shape, levels.size(), [&](i64 i) { return levels[i] < 0; });
  };
  layer.weight_lfsr = resolve(design.weights, of_weights, levels.size(), shape.fan_in());
}

}  // namespace bitspike::detail
