#include "bitspike/layers/lowering/stochastic_operands.hpp"

#include <algorithm>
#include <bit>
#include <cmath>
#include <numeric>

#include "bitspike/bitstream/sequences.hpp"
#include "bitspike/bitstream/wiring.hpp"
#include "bitspike/core/finite.hpp"
#include "bitspike/core/steps/broadcast.hpp"
#include "bitspike/core/threads.hpp"
#include "bitspike/cpu/backends.hpp"
#include "bitspike/layers/neurons/per_neuron.hpp"

namespace bitspike::detail {
namespace {

/// A value v has the level v * one + offset, held from `low` to `high` before the offset.
struct LevelBounds {
  i32 one, low, high, offset;
};

LevelBounds bounds_of(const Stochastic& design, const Generator& generator, const Levels& levels) {
  const i32 top = i32{1} << width_of(generator, design.length);
  // A counter multiplier holds an input in a word, which has no room for the top level.
  const bool is_word = is_counter(design.multiplier) && &levels == &design.input_levels;
  const i32 highest = levels.reaches_top && !is_word ? top : top - 1;
  const i32 lowest = is_word && design.multiplier == Multiplier::SignedCounter ? -top : -highest;
  const bool bipolar = design.coding == Coding::Bipolar;
  LevelBounds bounds{top, design.coding == Coding::SplitUnipolar ? lowest : 0, highest, 0};
  if (levels.scale == Levels::Scale::Given) {
    return {1, levels.is_signed ? bounds.low : bipolar ? top / 2 : 0, highest, 0};
  }
  if (bipolar) bounds = {top / 2, -top / 2, highest - top / 2, top / 2};
  if (!levels.is_signed) bounds.low = 0;
  if (levels.grid_bits) {
    const double largest = bounds.one * (1 - std::ldexp(1, -static_cast<int>(*levels.grid_bits)));
    const auto rounding = static_cast<i32>(levels.rounding);
    const i32 most = rounded_whole(largest, rounding);
    bounds.high = std::min(bounds.high, most);
    bounds.low = std::max(bounds.low, bipolar ? rounded_whole(-largest, rounding) : -most);
  }
  return bounds;
}

/// A level of an n-bit generator reaches 2^n.
Word level_word(const Stochastic& design, const Generator& generator) {
  return Word::up_to(i64{1} << width_of(generator, design.length),
                     design.coding == Coding::SplitUnipolar);
}

WeightRule weight_rule(const Stochastic& design) {
  const Levels& rule = design.weight_levels;
  const auto [one, low, high, offset] = bounds_of(design, design.weights, rule);
  return {one,
          low,
          high,
          offset,
          static_cast<i32>(rule.rounding),
          design.coding != Coding::Bipolar ? 1 : 0,
          rule.grid_bits ? i32{1} << *rule.grid_bits : 0};
}

/// Reals over the range, as multiples of 2^-bits.
int on_grid(Lowering& lowering, const Value& input, i64 bits) {
  const i64 elements = element_count(input.shape);
  const double unit = std::ldexp(1, -static_cast<int>(bits));
  const float factor =
      finite_real("the number of steps of the grid per unit of input",
                  levels_per_unit(i32{1} << bits, lowering.placement().inputs.value().range));
  const int multiples = lowering.emit(
      Quantise{elements, factor, {-(1 << 30), 1 << 30, lowering.watch()}}, {input.id});
  const Shape shape =
      input.layout == AxisOrder::channels_last ? input.shape : Shape{elements, 1, 1};
  const RealScale scale{std::vector(shape[0], static_cast<float>(unit)),
                        std::vector<float>(shape[0])};
  return lowering.emit(Rescale{make_window(shape, 1, {}), scale}, {multiples});
}

/// The levels of each filter's values over its scale. Warns of those beyond it.
Tensor<i32> checked_levels(const char* what, Lowering& lowering, const Stochastic& design,
                           const Tensor<float>& values, const std::vector<double>& scales) {
  const WeightRule bounds = weight_rule(design);
  const bool given = design.weight_levels.scale == Levels::Scale::Given;
  if (given) {
    require_each(what, values, text("whole levels from ", bounds.low, " to ", bounds.high),
                 [&](double each) {
                   return each == std::rint(each) && each >= bounds.low && each <= bounds.high;
                 });
  } else if (design.coding == Coding::Unipolar) {
    require_each(what, values, "at least 0 under unipolar coding",
                 [](double each) { return each >= 0; });
  }
  const auto [levels, beyond] = levels_of(values, scales, bounds);
  if (beyond > 0 && !given)
    lowering.warn(text(beyond, " of ", what, " are beyond what a stream holds, and were clipped"));
  return levels;
}

/// A stored level is its magnitude, and above that a sign bit if it has one.
Tensor<i32> with_stored_faults(const Tensor<i32>& levels, const Stochastic& design, int node) {
  const LevelBounds bounds = bounds_of(design, design.weights, design.weight_levels);
  const auto highest = static_cast<u32>(bounds.high + bounds.offset);
  const u32 sign = std::bit_ceil(highest + 1);
  const i64 bits = std::bit_width(highest) + (design.coding == Coding::SplitUnipolar ? 1 : 0);
  const Corrupt faults = make_corrupt(design.faults.value(), Use::stored_flips, node, levels.size(),
                                      std::max<i64>(bits, 1), true);
  std::vector<i32> read(levels.size());
  for (i64 i = 0; i < levels.size(); ++i) {
    if (i % 65536 == 0) Heartbeat::checkpoint();
    const u32 word = corrupted(faults, i, std::abs(levels[i]) | (levels[i] < 0 ? sign : 0));
    read[i] =
        static_cast<i32>(std::min(word & (sign - 1), highest)) * ((word & sign) != 0 ? -1 : 1);
  }
  return {levels.shape(), std::move(read)};
}

/// The generator, with any seeds of GEO's rule spelt out: each stream's is `place` into the period.
Generator with_seeds(Generator generator, i64 streams, const std::function<i64(i64)>& place) {
  auto* lfsr = std::get_if<Lfsr>(&generator);
  if (lfsr == nullptr || !lfsr->geo_seeds) return generator;
  std::vector<i32> seeds(streams);
  for (i64 i = 0; i < streams; ++i)
    seeds[i] = static_cast<i32>(place(i) % ((i64{1} << lfsr->bits) - 1) + 1);
  lfsr->seeds = {{streams}, std::move(seeds)};
  lfsr->geo_seeds = false;
  return generator;
}

Generator input_generator(const Stochastic& design, const Convolution& shape) {
  const auto padded_index = [&](i64 index) {
    const auto padded = [](const Axis& axis) {
      return i64{axis.pad_before} + axis.size + axis.pad_after;
    };
    const i64 row = index / shape.columns.size % shape.rows.size + shape.rows.pad_before;
    const i64 column = index % shape.columns.size + shape.columns.pad_before;
    return (index / shape.input_pixels() * padded(shape.rows) + row) * padded(shape.columns) +
           column;
  };
  return with_seeds(design.inputs, shape.inputs(), padded_index);
}

/// With the seeds of so many weights, which under GEO's rule depend on their signs.
Generator weight_generator(const Stochastic& design, const Convolution& shape, i64 weights,
                           const std::function<bool(i64)>& is_negative) {
  const auto geo_place = [&](i64 index) {
    const Lfsr::GeoSpan span = std::get<Lfsr>(design.weights).geo_span;
    const i64 alike = span == Lfsr::GeoSpan::Column ? shape.columns.kernel
                      : span == Lfsr::GeoSpan::Tap  ? shape.taps()
                                                    : 1;
    return (is_negative(index) ? 37 : 67) + index % shape.fan_in() / alike;
  };
  return with_seeds(design.weights, weights, geo_place);
}

/// Under GEO's rule: that of a positive filter and then a negative one.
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

template <class... T>
Tensor<u64> run_on_host(const Step& step, const Tensor<T>&... operands) {
  const Backend& backend = *cpu::backends().back();
  const auto queue = backend.queue();
  const Buffer words = backend.prepare(step)->run(*queue, {{queue->upload(operands)...}});
  return Tensor<u64>::sharing({words.bytes / 8}, queue->download(words));
}

std::optional<LoadLevels> loading(const Generate& step, const Levels& rule) {
  const Tensor<i32> missing = missing_bits(rule, step.source.bits, step.source.length);
  return missing.size() > 0 ? std::optional(LoadLevels{step, missing}) : std::nullopt;
}

}  // namespace

int with_input_faults(Lowering& lowering, const Stochastic& design, int streams, i64 count) {
  if (!design.faults || !design.faults->inputs) return streams;
  return lowering.emit(make_corrupt(*design.faults, Use::input_flips, lowering.placement().node,
                                    count, design.length, false),
                       {streams});
}

int rails_of_inputs(const Stochastic& design, const Value& levels) {
  const bool is_signed = design.multiplier == Multiplier::SignedCounter || !levels.non_negative;
  return is_signed ? rails_of(design.coding) : 1;
}

InputLevels lower_input_levels(Lowering& lowering, const Stochastic& design, const Value& input) {
  const Levels& rule = design.input_levels;
  const bool given = rule.scale == Levels::Scale::Given;
  if (design.coding == Coding::SplitUnipolar && rule.reaches_top && rule.is_signed &&
      !is_counter(design.multiplier) && !rounds_own_inputs(design)) {
    return lower_levels(lowering, input);
  }
  const LevelBounds bounds = bounds_of(design, design.inputs, rule);
  const int values = rule.grid_bits ? on_grid(lowering, input, *rule.grid_bits) : input.id;
  const Quantise usual = make_to_levels(lowering, input);
  const Quantise step{usual.elements,
                      given || rule.grid_bits ? static_cast<float>(bounds.one) : usual.scale,
                      {bounds.low, bounds.high, usual.clip.tally},
                      bounds.offset,
                      static_cast<i32>(rule.rounding),
                      design.coding != Coding::Bipolar};
  const Value levels{lowering.emit(step, {values}), input.shape,
                     lowering.placement().inputs.value().unit(),
                     input.non_negative || !rule.is_signed, level_word(design, design.inputs)};
  Probe probe = lowering.probe("levels", levels);
  if (design.coding == Coding::Bipolar) probe.scale.clear();
  lowering.offer(probe);
  return {levels, probe};
}

ResolvedWeights lower_weight_levels(Lowering& lowering, const Stochastic& design,
                                    const RealConv& layer) {
  const Levels& rule = design.weight_levels;
  const Placement& placement = lowering.placement();
  if (const auto* given = std::get_if<GivenStreams>(&design.weights)) {
    require_weight_shape(*given, design.coding, placement.weight_shape);
    return {{}, std::vector<float>(layer.shape.filters, 1)};
  }
  ResolvedWeights weights =
      resolve_weights(placement, layer.weights, weight_rule(design),
                      {depends_on_data(rule), is_by_channel(rule) || !depends_on_data(rule),
                       is_power_of_two(rule)});
  weights.word = level_word(design, design.weights);
  weights.one = i32{1} << width_of(design.weights, design.length);
  weights.zero = design.coding == Coding::Bipolar ? weights.one / 2 : 0;
  if (placement.is_open) {
    if (const auto bank = bank_by_sign(design, layer.shape, placement.node))
      weights.making.places_by_sign = bank->places;
    weights.making.range_to_power_of_two =
        placement.has_open_range && is_power_of_two(design.input_levels);
    return weights;
  }
  weights.levels = checked_levels("its weights", lowering, design,
                                  layer.weights.reshaped(placement.weight_shape),
                                  {weights.scales.begin(), weights.scales.end()})
                       .reshaped(layer.weights.shape());
  if (design.faults && design.faults->stored_weights) {
    weights.levels = with_stored_faults(weights.levels, design, placement.node);
  }
  return weights;
}

int lower_input_streams(Lowering& lowering, const Stochastic& design, const Convolution& shape,
                        const Value& levels, int rails) {
  if (is_counter(design.multiplier)) {
    const bool is_offset = design.multiplier == Multiplier::SignedCounter;
    const SelectBits step{shape.inputs(), design.length,
                          width_of(design.inputs, design.length) + (is_offset ? 1 : 0), rails,
                          is_offset};
    return with_input_faults(lowering, design, lowering.emit(step, {levels.id}),
                             shape.inputs() * rails);
  }
  const Generate step = explained("the inputs", [&] {
    const Generator generator = input_generator(design, shape);
    const int node = lowering.placement().node;
    // Where all streams share their numbers, no table need say so for each.
    if (is_plain(generator) && !std::holds_alternative<Philox>(generator)) {
      const GeneratorBank bank = make_bank(generator, design.length, Use::inputs, node, 1, 1);
      return Generate{shape.inputs(), bank.source, rails};
    }
    return make_generate(generator, design.length, Use::inputs, node,
                         channel_major_indices(1, shape.input_pixels(), shape.channels),
                         shape.inputs(), rails);
  });
  int streams = lowering.emit(step, {levels.id});
  if (const auto late = loading(step, design.input_levels))
    streams = lowering.emit(*late, {levels.id, streams});
  return with_input_faults(lowering, design, streams, shape.inputs() * rails);
}

int lower_given_streams(Lowering& lowering, const Stochastic& design, const Convolution& shape,
                        int rails) {
  const i64 bytes = 8 * words_for(design.length);
  const int by_input = lowering.transposed(0, rails, shape.inputs(), bytes);
  const int held =
      lowering.transposed(by_input, shape.channels, shape.input_pixels(), rails * bytes);
  return with_input_faults(lowering, design, held, shape.inputs() * rails);
}

std::function<Tensor<u64>()> weight_streams(const Stochastic& design, const Convolution& shape,
                                            const ResolvedWeights& weights, int node) {
  return [design, shape, levels = weights.levels, node] {
    const int rails = rails_of(design.coding);
    const i64 count = shape.filters * shape.fan_in();
    Tensor<u64> words;
    if (const auto* given = std::get_if<GivenStreams>(&design.weights)) {
      words = wired_order(given->words, shape, rails);
    } else {
      const auto index = [&](i64 i) {
        return channel_major_index(i, shape.taps(), shape.group_channels());
      };
      const Generate step =
          generate_step(weight_bank(design, shape, levels, node), count, index, rails);
      std::vector<i32> held(count);
      for (i64 i = 0; i < count; ++i) held[i] = levels[index(i)];
      const Tensor in_order({count}, std::move(held));
      words = run_on_host(step, in_order);
      if (const auto late = loading(step, design.weight_levels))
        words = run_on_host(*late, in_order, words);
    }
    if (!design.faults || !design.faults->weights) return words;
    return run_on_host(
        make_corrupt(*design.faults, Use::weight_flips, node, count * rails, design.length, false),
        words);
  };
}

std::function<GeneratedWeights()> generated_weights(const Stochastic& design,
                                                    const Convolution& shape,
                                                    const ResolvedWeights& weights, int node) {
  if (std::holds_alternative<GivenStreams>(design.weights)) return {};
  if ((design.faults && design.faults->weights) || design.weight_levels.load_bits) return {};
  return [design, shape, levels = weights.levels, node] {
    return GeneratedWeights{levels, weight_bank(design, shape, levels, node),
                            rails_of(design.coding)};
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

std::pair<RealConv, Value> with_channel_ranges(Lowering& lowering, RealConv layer, Value input) {
  const std::vector<float>& ranges = lowering.placement().channel_ranges;
  const double range = lowering.placement().inputs.value().range;
  const Convolution& shape = layer.shape;
  std::vector<float> gains(ranges.size()), weights(layer.weights.size());
  std::ranges::transform(ranges, gains.begin(), [&](float own) {
    return finite_real("the gain of a channel", range / own);
  });
  for (i64 i = 0; i < layer.weights.size(); ++i) {
    const i64 group = i / shape.fan_in() / shape.group_filters();
    const i64 channel = group * shape.group_channels() + i % shape.fan_in() / shape.taps();
    weights[i] = static_cast<float>(layer.weights[i] * (ranges[channel] / range));
  }
  layer.weights = {layer.weights.shape(), std::move(weights)};
  const Shape channels{shape.channels};
  Elementwise step =
      make_elementwise(Operator::multiply, {shape.input_pixels(), shape.channels}, channels);
  step.operands[1].constant = Tensor(channels, std::move(gains));
  input.id = lowering.emit(step, {input.id});
  return {layer, input};
}

Tensor<u64> bias_streams(Lowering& lowering, const Stochastic& design, const Tensor<float>& bias,
                         const ResolvedWeights& weights, double range) {
  if (!is_plain(design.weights))
    fail("a bias can be a stream only where the weights have a generator, shared as by default");
  std::vector<double> scales;
  scales.reserve(weights.scales.size());
  for (const double scale : weights.scales) scales.push_back(range * scale);
  const Tensor<i32> levels = checked_levels("its biases", lowering, design, bias, scales);
  const int rails = rails_of(design.coding);
  std::vector<i64> indices(bias.size());
  std::iota(indices.begin(), indices.end(), 0);
  const Generate step = make_generate(design.weights, design.length, Use::bias,
                                      lowering.placement().node, indices, 1, rails);
  return run_on_host(step, levels).reshaped({bias.size() * rails, words_for(design.length)});
}

}  // namespace bitspike::detail
