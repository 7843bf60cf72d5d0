#include "bitspike/layers/design/default_generators.hpp"

#include <bit>

#include "bitspike/bitstream/least_bias.hpp"
#include "bitspike/bitstream/sources.hpp"

namespace bitspike::detail {
namespace {

/// Odd, and in the golden ratio to the period, so that its multiples stay far apart.
i64 spreading_delay(i64 bits) { return (i64{0x61C88647} >> (32 - bits)) | 1; }

Lfsr independent_inputs(i64 bits) {
  return {.bits = bits, .sharing = {.delay = spreading_delay(bits)}};
}

/// Longer than the inputs' register, or two inputs a period apart would have the same numbers.
Lfsr independent_weights(i64 bits) {
  const i64 held = std::clamp<i64>(bits + 1, 17, max_generator_bits);
  return {.bits = held,
          .seed = spreading_delay(held),
          .compare_bits = bits,
          .sharing = {.per = Per::Input, .delay = spreading_delay(held)}};
}

Sobol sobol_beside(const Generator& other, i64 usual) {
  const auto* taken = std::get_if<Sobol>(&other);
  return {taken != nullptr && taken->dimension == usual ? 3 - usual : usual};
}

bool has_dimension_of(const Generator& one, const Generator& other) {
  const auto *first = std::get_if<Sobol>(&one), *second = std::get_if<Sobol>(&other);
  return first != nullptr && second != nullptr && first->dimension == second->dimension;
}

/// No numbers, unless all of its streams have the same.
Source shared_numbers(Generator generator, i64 length) {
  // To run on for whole periods is to restart.
  const auto restart = [&](auto& which) {
    if constexpr (requires { which.sharing; })
      which.sharing.restart = which.sharing.restart || repeats_within(which, length);
  };
  std::visit(restart, generator);
  return is_plain(generator) ? make_source(generator, length, Use::encode) : Source{};
}

}  // namespace

Stochastic with_generators(const Stochastic& given, const CyclePlace& place) {
  Stochastic design = given;
  // A bipolar zero from the layer before alternates, as the top bits of Sobol's numbers do.
  const bool meets_toggles =
      !place.encodes && design.coding == Coding::Bipolar && design.multiplier == Multiplier::Gate;
  const auto* counter = std::get_if<adders::Counter>(&design.adder);
  const bool has_bias_stream = counter != nullptr && counter->bias_input;
  const bool independent =
      needs_independent_products(design.adder) || (meets_toggles && !has_bias_stream);
  const i64 bits = std::max<i64>(std::bit_width(static_cast<u64>(design.length - 1)), 2);
  for (const auto& [operand, levels] : {std::pair(&design.inputs, &design.input_levels),
                                        {&design.weights, &design.weight_levels}}) {
    if (!is_automatic(*operand)) continue;
    // An LFSR's next number is its last one shifted, which would change how a machine walks.
    if (place.needs_noise && !levels->load_bits && !has_bias_stream) *operand = Philox{};
    if (is_counter(design.multiplier)) *operand = Ramp{};
  }
  if (is_automatic(design.inputs)) {
    design.inputs =
        independent ? Generator(independent_inputs(bits)) : sobol_beside(design.weights, 1);
  }
  if (is_automatic(design.weights)) {
    design.weights = staggered(
        independent ? Generator(independent_weights(bits)) : sobol_beside(design.inputs, 2),
        place.earlier, design.inputs);
    const auto* mux = std::get_if<adders::Mux>(&design.adder);
    if (mux != nullptr && place.earlier > 0 && has_dimension_of(design.weights, mux->select))
      design.weights = staggered(design.weights, 1, design.inputs);
  }
  return with_widths(design);
}

Stochastic with_unbiased_generators(const Stochastic& design, const CyclePlace& place) {
  Stochastic built = with_generators(design, place);
  const i64 length = design.length;
  const auto unbias = [&](const Generator& given, Generator& chosen, const Source& other) {
    auto* sobol = std::get_if<Sobol>(&chosen);
    if (sobol == nullptr || !is_automatic(given)) return;
    sobol->sharing.xor_mask = least_biased_xor(shared_numbers(chosen, length), other, design.coding,
                                               place.encodes ? Partner::small : Partner::any);
  };
  // Otherwise what counts is the ones among the first bits of a weight's stream, as beside a ramp:
  // as many as a small input has ones, or those up to any step.
  const bool meet = place.encodes && design.multiplier == Multiplier::Gate;
  unbias(design.inputs, built.inputs,
         meet && !is_automatic(design.weights) ? shared_numbers(built.weights, length) : Source{});
  unbias(design.weights, built.weights, shared_numbers(meet ? built.inputs : Ramp{}, length));
  return built;
}

}  // namespace bitspike::detail
