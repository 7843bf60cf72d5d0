#include "bitspike/core/steps/int_conv.hpp"
#include "bitspike/layers/lowering/quantised.hpp"

namespace bitspike::detail {

namespace {

Tensor<i32> with_faulty_words(const Tensor<i32>& levels, const Faults& of, int node, i64 bits) {
  const Corrupt faults = make_corrupt(of, Use::stored_flips, node, levels.size(), bits, true);
  std::vector<i32> read(levels.size());
  for (i64 i = 0; i < levels.size(); ++i) {
    const u32 word = corrupted(faults, i, levels[i]);
    read[i] = faulty_word(static_cast<i32>(word), 0, 0, 0, static_cast<i32>(bits));
  }
  return {levels.shape(), std::move(read)};
}

ResolvedWeights weight_levels(const Placement& placement, const Fixed& design,
                              const Tensor<float>& values) {
  const i64 bits = design.weight_bits.value_or(design.bits);
  const i32 top = symmetric_top(bits);
  const WeightRule rule{top, -top, top, 0, BS_ROUND_HALF_EVEN, 0, 0};
  ResolvedWeights weights = resolve_weights(placement, values, rule, {});
  weights.word = Word::with_sign(bits);
  weights.one = top;
  if (placement.is_open) return weights;
  weights.levels = levels_of(values, {weights.scales.begin(), weights.scales.end()}, rule).levels;
  if (design.faults && (design.faults->weights || design.faults->stored_weights))
    weights.levels = with_faulty_words(weights.levels, *design.faults, placement.node, bits);
  return weights;
}

std::optional<Corrupt> input_faults(const Placement& placement, const Fixed& design, i64 inputs) {
  if (!design.faults || !design.faults->inputs) return {};
  if (placement.spikes)
    fail("it takes spikes, which are no words, so faults can only be on its weights");
  return make_corrupt(*design.faults, Use::input_flips, placement.node, inputs,
                      design.activation_bits.value_or(design.bits), true);
}

}  // namespace

Value lower_fixed(Lowering& lowering, const Fixed& design, const RealConv& layer,
                  const Value& input, const Shape& output_shape) {
  const LevelRange range = lowering.placement().inputs.value();
  const auto faults = input_faults(lowering.placement(), design, layer.shape.inputs());
  const Value levels =
      lower_levels(lowering, input, design.activation_bits.value_or(design.bits), faults).value;
  const i32 weight_top = symmetric_top(design.weight_bits.value_or(design.bits));
  const ResolvedWeights& weights = lowering.resolved().weights.emplace(
      weight_levels(lowering.placement(), design, layer.weights));

  // A fault can make the one word that has no positive twin.
  IntConv step{layer.shape, weights.levels,
               std::min(range.top + (faults ? 1 : 0), symmetric_top(16))};
  if (is_resident(step.weights)) step.weight_top = weight_top;
  const i64 largest = largest_sum(step);
  step.wide = largest > std::numeric_limits<i32>::max();
  if (const auto bits = design.accumulator_bits) {
    const int tally = lowering.count_overflows();
    // A register that no input can fill needs no watching, which keeps the fast kernels.
    if (largest >= i64{1} << (*bits - 1)) {
      step.accumulator = {static_cast<i32>(*bits), design.overflow == Overflow::Wrap, tally};
    }
  }
  const bool packs = packs_spikes(lowering, input) && !step.wide && !step.accumulator;
  const Shape matrix{layer.shape.filters, layer.shape.fan_in()};
  const SpikeDense dense{matrix[1], matrix[0], weights.levels.reshaped(matrix)};
  Value sums{packs ? lower_spike_dense(lowering, dense, input) : lowering.emit(step, {levels.id}),
             output_shape};
  lowering.note(Products{layer.shape}, {levels.id}, sums.id);
  const i64 product_bits = levels.word.bits + weights.word.bits - 2;
  sums.word = Word::with_sign(design.accumulator_bits.value_or(
      Word::up_to(layer.shape.fan_in() << product_bits, true).bits));
  return lower_output(lowering, layer,
                      {"sums", sums, largest, static_cast<double>(range.top) * weight_top});
}

}  // namespace bitspike::detail
