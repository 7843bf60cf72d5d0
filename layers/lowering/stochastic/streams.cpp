#include "bitspike/layers/lowering/stochastic/streams.hpp"

#include <numeric>

#include "bitspike/bitstream/sources.hpp"
#include "bitspike/bitstream/wiring.hpp"
#include "bitspike/cpu/backends.hpp"
#include "bitspike/layers/lowering/stochastic/generators.hpp"
#include "bitspike/layers/lowering/stochastic/levels.hpp"

namespace bitspike::detail {
namespace {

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

int lower_input_streams(Lowering& lowering, const Stochastic& design, const Convolution& shape,
                        const Value& levels, int rails) {
  const Encoder encoder = input_encoder(design, shape, rails);
  const auto finished = [&](int streams) {
    return with_input_faults(lowering, design, lowering.note(encoder, {levels.id}, streams),
                             shape.inputs() * rails);
  };
  if (encoder.selects) return finished(lowering.emit(*encoder.selects, {levels.id}));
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
  return finished(streams);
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

Tensor<i32> bias_levels(Lowering& lowering, const Stochastic& design, const Tensor<float>& bias,
                        const ResolvedWeights& weights, double range) {
  if (!is_plain(design.weights))
    fail("a bias can be a stream only where the weights have a generator, shared as by default");
  std::vector<double> scales;
  scales.reserve(weights.scales.size());
  for (const double scale : weights.scales) scales.push_back(range * scale);
  return checked_levels("its biases", lowering, design, bias, scales);
}

Tensor<u64> bias_streams(const Stochastic& design, const Tensor<i32>& levels, int node) {
  const int rails = rails_of(design.coding);
  std::vector<i64> indices(levels.size());
  std::iota(indices.begin(), indices.end(), 0);
  const Generate step =
      make_generate(design.weights, design.length, Use::bias, node, indices, 1, rails);
  return run_on_host(step, levels).reshaped({levels.size() * rails, words_for(design.length)});
}

}  // namespace bitspike::detail
