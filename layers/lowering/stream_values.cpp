#include "bitspike/layers/lowering/stream_values.hpp"

#include <cmath>
#include <limits>
#include <numeric>

#include "bitspike/bitstream/sources.hpp"
#include "bitspike/bitstream/wiring.hpp"
#include "bitspike/core/finite.hpp"
#include "bitspike/layers/lowering/quantised.hpp"
#include "bitspike/layers/lowering/streaming.hpp"

namespace bitspike::detail {
namespace {

/// The weight of the larger of two operands that add.
constexpr double heaviest_weight = 1 << 14;

Value toggled(Lowering& lowering, const Value& split, bool rectifies) {
  const auto [wires, length] = split.streams.value();
  Value bipolar = split;
  bipolar.id = lowering.emit(
      ToggleStreams{element_count(split.shape), length, wires, rectifies && !split.non_negative},
      {split.id});
  bipolar.non_negative = split.non_negative || rectifies;
  bipolar.streams.value().wires = {1, true};
  return bipolar;
}

/// A rectified bipolar stream can take back what it has sent, so its adder has both signs.
int rails_for(const StreamNeeds& needs) { return needs.rectified && !needs.bipolar ? 1 : 2; }

}  // namespace

const Stochastic& stream_design(const Lowering& lowering) {
  return std::get<Stochastic>(lowering.placement().arithmetic);
}

Value stream_value(const Lowering& lowering, int id, const Shape& shape, double range,
                   Wires wires) {
  Value value{id, shape, range, wires == Wires{}, Word::up_to(1, true)};
  value.streams = {wires, stream_design(lowering).length};
  if (element_count(shape) * value.element_bytes() > i64{4} << 30) {
    fail("its ", element_count(shape), " streams of length ", value.streams->length,
         " are past the limit of 4 GiB for one sample");
  }
  return value;
}

Window single_window(const Shape& shape) {
  // Any division into pixels will do, and kernels take the channels of one side by side.
  const i64 elements = element_count(shape);
  const i64 channels =
      shape.size() == 3 ? shape[0] * std::gcd(elements / shape[0], i64{16}) : elements;
  return make_window({channels, 1, elements / channels}, 1, {});
}

Sending scaled_sending(Lowering& lowering, const std::vector<double>& units,
                       const Tensor<float>& bias, i64 largest, const StreamNeeds& needs) {
  const NeuronFormat format = counter_adder_format(stream_design(lowering));
  const auto bits = static_cast<i32>(format.bits.value());
  lowering.watch();
  Sender rule = Sending::of(sends_scaled).rule;
  rule.out_rails = rails_for(needs);
  rule.bits = bits;
  rule.wraps = format.overflow == Overflow::Wrap ? 1 : 0;
  rule.threshold = threshold_level(format);
  // Behind a ReLU it sinks for as long as its sum is negative, which is no overflow.
  rule.lowest = rule.out_rails == 1 ? -(i32{1} << (bits - 2)) : std::numeric_limits<i32>::min();
  rule.tally = lowering.count_overflows();
  const LevelScale scale =
      level_scale(units, bias, {static_cast<float>(needs.range), rule.threshold}, largest);
  std::vector<SenderScale> scales(units.size());
  for (std::size_t i = 0; i < scales.size(); ++i)
    scales[i] = {scale.bias[i], scale.multiplier[i], scale.shift[i]};
  lowering.resolved().registers = format;
  return {rule, {{std::ssize(units)}, std::move(scales)}, {}};
}

Value as_needed(Lowering& lowering, int sent, const Shape& shape, const StreamNeeds& needs) {
  const Value split = stream_value(lowering, sent, shape, needs.range, {rails_for(needs)});
  return needs.bipolar ? toggled(lowering, split, needs.rectified) : split;
}

int send_sums(Lowering& lowering, const Window& window, const std::vector<Value>& operands,
              const std::vector<i32>& weights, Sending sends) {
  const i64 pixels = window.output_pixels(), channels = window.channels;
  sends.offsets = {{pixels}, std::vector<i32>(pixels)};
  std::vector<SenderScale> scales(channels);
  for (i64 i = 0; sends.scales.size() > 0 && i < channels; ++i)
    scales[i] = sends.scales[i % sends.scales.size()];
  sends.scales = {{channels}, std::move(scales)};
  SumStreams step{window, stream_design(lowering).length, {}, std::move(sends)};
  std::vector<int> ids;
  for (std::size_t i = 0; i < operands.size(); ++i) {
    step.operands.push_back({operands[i].streams.value().wires, weights[i]});
    ids.push_back(operands[i].id);
  }
  return lowering.emit(step, ids);
}

Value added_streams(Lowering& lowering, const Window& window, const Shape& shape,
                    const std::vector<Value>& operands, const std::vector<double>& factors,
                    StreamNeeds needs) {
  std::vector<double> worths;
  bool non_negative = true;
  double unit = 0;
  for (std::size_t i = 0; i < operands.size(); ++i) {
    worths.push_back(factors[i] * operands[i].unit.value());
    unit = std::max(unit, std::abs(worths[i]));
    non_negative = non_negative && operands[i].non_negative && factors[i] > 0;
  }
  if (operands.size() > 1) unit /= heaviest_weight;
  std::vector<i32> weights(worths.size());
  std::ranges::transform(worths, weights.begin(),
                         [&](double worth) { return static_cast<i32>(std::rint(worth / unit)); });
  needs.rectified = needs.rectified || non_negative;
  const i64 largest = operands.size() > 1 ? 2 * static_cast<i64>(heaviest_weight) : window.taps();
  Sending sends = scaled_sending(lowering, {unit}, Tensor<float>({1}, {0}), largest, needs);
  const Value sum = as_needed(
      lowering, send_sums(lowering, window, operands, weights, std::move(sends)), shape, needs);
  const bool regenerates = stream_design(lowering).link.kind == Link::Kind::Regenerated;
  return regenerates ? regenerated(lowering, counted(lowering, sum), needs) : sum;
}

Value regenerated(Lowering& lowering, const Value& reals, const StreamNeeds& needs) {
  const Stochastic& design = stream_design(lowering);
  return encoded(lowering, reals, needs,
                 is_automatic(design.link.generator) ? design.inputs : design.link.generator);
}

Value recoded(Lowering& lowering, const Value& streams, const StreamNeeds& needs) {
  const bool bipolar = streams.streams.value().wires.bipolar;
  const bool has_range = streams.unit == needs.range;
  if (has_range && bipolar == needs.bipolar && (streams.non_negative || !needs.rectified))
    return streams;
  if (stream_design(lowering).link.kind == Link::Kind::Regenerated)
    return regenerated(lowering, counted(lowering, streams), needs);
  if (has_range && needs.bipolar) return toggled(lowering, streams, needs.rectified);
  Value made =
      added_streams(lowering, single_window(streams.shape), streams.shape, {streams}, {1}, needs);
  made.layout = streams.layout;
  return made;
}

Value counted(Lowering& lowering, const Value& streams) {
  const auto [wires, length] = streams.streams.value();
  const i64 elements = element_count(streams.shape);
  const Window window = single_window(streams.shape);
  const float unit =
      finite_real("the value of one bit", streams.unit.value() / static_cast<double>(length));
  const RealScale scale{std::vector(window.channels, unit), std::vector<float>(window.channels)};
  const int counts = lowering.emit(CountStreams{elements, length, wires}, {streams.id});
  // A rectified bipolar stream can still end with a few more zeros than ones.
  return {lowering.emit(Rescale{window, scale}, {counts}),
          streams.shape,
          {},
          wires == Wires{},
          {},
          streams.layout};
}

Value encoded(Lowering& lowering, const Value& reals, const StreamNeeds& needs,
              const Generator& generator) {
  const i64 length = stream_design(lowering).length, elements = element_count(reals.shape);
  const Generator widened = resolved(generator, length, 1);
  const i32 top = i32{1} << width_of(widened, length) >> (needs.bipolar ? 1 : 0);
  if (top == 0) fail("bipolar streams need a generator of at least 1 bit");
  const bool non_negative = needs.rectified || reals.non_negative;
  const Quantise levels{elements,
                        finite_real("the number of levels per unit",
                                    levels_per_unit(top, static_cast<float>(needs.range))),
                        {non_negative ? 0 : -top, top, lowering.watch()},
                        needs.bipolar ? top : 0};
  const Wires wires{needs.bipolar || non_negative ? 1 : 2, needs.bipolar};
  const i64 channels = reals.layout == AxisOrder::channels_last ? reals.shape[0] : 1;
  const Generate step =
      make_generate(widened, length, Use::regenerated, lowering.placement().node,
                    channel_major_indices(1, elements / channels, channels), elements, wires.rails);
  const Encoder encoder{wires, length, channels,
                        [=] { return registers_of(widened, length, elements, elements); }};
  const int id = lowering.emit(levels, {reals.id});
  Value made = stream_value(lowering, lowering.note(encoder, {id}, lowering.emit(step, {id})),
                            reals.shape, needs.range, wires);
  made.non_negative = non_negative;
  made.layout = reals.layout;
  return made;
}

Value selected(Lowering& lowering, const Value& streams, const Window& window,
               const std::vector<i64>& taps) {
  const auto [wires, length] = streams.streams.value();
  const i64 words = words_for(length);
  std::map<i32, std::vector<u64>> cycles_of;
  for (i64 cycle = 0; cycle < length; ++cycle) {
    std::vector<u64>& mask = cycles_of[static_cast<i32>(taps[cycle])];
    if (mask.empty()) {
      require_between("the taps that it selects times their words", std::ssize(cycles_of) * words,
                      1, 1 << 24);
      mask.resize(words);
    }
    mask[cycle / 64] |= u64{1} << cycle % 64;
  }
  std::vector<i32> used;
  std::vector<u64> masks;
  for (const auto& [tap, mask] : cycles_of) {
    used.push_back(tap);
    masks.insert(masks.end(), mask.begin(), mask.end());
  }
  std::vector<u64> zero(words, wires.bipolar ? 0xAAAAAAAAAAAAAAAA : 0);
  zero.back() &= tail_mask(length);
  const i64 count = std::ssize(used);
  const SelectStreams step{
      window, length, wires.rails, {{count}, used}, {{count, words}, masks}, {{words}, zero}};
  Value made = stream_value(lowering, lowering.emit(step, {streams.id}),
                            {window.channels, window.rows.outputs, window.columns.outputs},
                            streams.unit.value(), wires);
  made.non_negative = streams.non_negative;
  return made;
}

}  // namespace bitspike::detail
