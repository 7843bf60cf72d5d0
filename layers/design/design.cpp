#include "bitspike/layers/design/design.hpp"

#include "bitspike/bitstream/correlation.hpp"
#include "bitspike/bitstream/sources.hpp"
#include "bitspike/layers/design/default_generators.hpp"

namespace bitspike::detail {
namespace {

void check(const Float& /*design*/) {}
std::optional<i32> top_of(const Float& /*design*/) { return {}; }
bool folds(const Float& /*design*/) { return false; }

void check_word(const Levels& levels) {
  validate(levels);
  if (levels.grid_bits || levels.load_bits)
    fail("grid_bits and load_bits are for the comparators of Stochastic; Fixed has its own bits");
}

void check_levels(const Fixed& design) {
  explained("input_levels", [&] {
    check_word(design.input_levels);
    if (!design.input_levels.unit.empty()) fail("a unit is for weights; inputs take a range");
  });
  explained("weight_levels", [&] {
    check_word(design.weight_levels);
    if (!design.weight_levels.is_signed) fail("only inputs can be unsigned");
  });
  if (has_channel_ranges(design.input_levels) && (are_given(design.weight_levels) || design.chip))
    fail("ranges by channel go into the weights, so those cannot be given levels, or a chip's");
}

void check_chip(const Fixed& design, const ChipTraits& chip) {
  require_format(chip, design.state);
  if (design.weight_levels != Levels{} &&
      design.weight_levels != Levels{.scale = Levels::Scale::Given})
    fail(chip.name,
         " scales its weights with their thresholds, so it takes no weight_levels but "
         "scale=\"levels\", which keeps them as they are");
  if (const i64 bits = design.weight_bits.value_or(design.bits); bits > ChipTraits::weight_bits)
    fail(chip.name, "'s weights have at most ", ChipTraits::weight_bits, " bits, not ", bits);
}

void check(const Fixed& design) {
  check_levels(design);
  if (design.chip) check_chip(design, traits_of(*design.chip));
  validate(design.state);
  if (design.faults) validate(*design.faults);
  require_between("bits", design.bits, 2, 16);
  require_between("weight_bits", design.weight_bits.value_or(2), 2, 16);
  require_between("activation_bits", design.activation_bits.value_or(2), 2, 16);
  require_between("accumulator_bits", design.accumulator_bits.value_or(2), 2, 62);
  if (design.overflow == Overflow::Wrap && !design.accumulator_bits) {
    fail("an accumulator can wrap only if accumulator_bits limits it");
  }
}

std::optional<i32> top_of(const Fixed& design) {
  return word_levels(design.input_levels, design.activation_bits.value_or(design.bits)).one;
}

bool folds(const Fixed& design) {
  return design.fold_batch_norm && !are_given(design.weight_levels);
}

bool has_given_weights(const Stochastic& design) {
  return std::holds_alternative<GivenStreams>(design.weights) ||
         design.weight_levels.scale == Levels::Scale::Given;
}

void check_given_weights(const Stochastic& design, const GivenStreams& given) {
  if (given.length != design.length) {
    fail("the weights' streams have length ", given.length, ", and the design ", design.length);
  }
  if (design.weight_levels != Levels{} || (design.faults && design.faults->stored_weights)) {
    fail("weights that are given as streams have no levels, to choose or to store");
  }
}

void check_multiplier(const Stochastic& design) {
  if (design.multiplier == Multiplier::Conditional &&
      std::holds_alternative<adders::Mux>(design.adder)) {
    fail("a MUX adder cannot follow the conditional multiplier");
  }
  if (design.gate && design.multiplier != Multiplier::Gate)
    fail("only the gate multiplier has a truth table");
  if (design.gate && design.coding == Coding::SplitUnipolar)
    fail("a truth table multiplies single rails, so it needs coding='unipolar' or 'bipolar'");
  if (!is_counter(design.multiplier)) return;
  if (design.multiplier == Multiplier::SignedCounter && design.coding == Coding::Unipolar)
    fail("the signed counter multiplier counts up and down, so its coding is not unipolar");
  const auto is_ramp = [](const Generator& generator) {
    const Sharing sharing = sharing_of(generator);
    return is_automatic(generator) ||
           (std::holds_alternative<Ramp>(generator) && is_plain(generator) && sharing.skip == 0 &&
            sharing.xor_mask == 0);
  };
  if (!is_ramp(design.inputs) || !is_ramp(design.weights))
    fail(
        "the counter multiplier compares with no numbers; a plain Ramp can give an operand's bits");
  if (design.coding == Coding::Bipolar)
    fail("the counter multiplier counts a weight's magnitude down, so its coding is not bipolar");
  if (design.streaming)
    fail("the counter multiplier reads the bits of numbers, so it cannot stream");
  if (design.input_levels.load_bits)
    fail("the counter multiplier's inputs have no comparator to load");
}

void check_loading(const Stochastic& design) {
  for (const auto& [levels, generator] : {std::pair(&design.input_levels, &design.inputs),
                                          {&design.weight_levels, &design.weights}}) {
    if (levels->load_bits && std::holds_alternative<Philox>(*generator))
      fail("progressive loading needs a generator with a period, which Philox lacks");
  }
}

void check_passing(const Stochastic& design) {
  validate(design.link);
  for (const auto& named : design.blocks)
    explained(text("blocks['", named.first, "']"), [&] { validate(named.second); });
  require_between("cycles_per_step", design.cycles_per_step, 1, design.length);
  if (design.streaming && design.cycles_per_step > 1)
    fail("cycles_per_step is for neurons, which cannot stream");
  if (!has_channel_ranges(design.input_levels)) return;
  if (design.streaming)
    fail("the streams between two layers have one range, and not one for each channel");
  if (has_given_weights(design))
    fail("ranges by channel go into the weights, so those cannot be given as streams or levels");
}

void check(const Stochastic& design) {
  validate(design.state);
  validate_length(design.length);
  for (const Generator* operand : {&design.inputs, &design.weights}) {
    if (!is_automatic(*operand)) validate(*operand);
  }
  validate(design.adder);
  validate(design.input_levels);
  validate(design.weight_levels);
  if (!design.input_levels.unit.empty() || !design.weight_levels.unit.empty())
    fail("the unit of Levels is for the weights of Fixed; a stream takes a scale");
  if (design.faults) validate(*design.faults);
  const bool bipolar = design.coding == Coding::Bipolar;
  const Stochastic widened = with_generators(design);
  const auto* given = std::get_if<GivenStreams>(&design.weights);
  if (given != nullptr) check_given_weights(design, *given);
  const int weight_bits = given != nullptr ? 1 : width_of(widened.weights, design.length);
  if (std::min(width_of(widened.inputs, design.length), weight_bits) == 0 && bipolar) {
    fail("bipolar coding needs generators of at least 1 bit");
  }
  if (has_given_weights(design) && design.fold_batch_norm.value_or(false)) {
    fail("a batch norm cannot be folded into weights that are given as streams or levels");
  }
  if (!sharing_of(design.weights).restart) {
    fail("the weights' streams are the same for every sample, so their generator must restart");
  }
  if (!design.weight_levels.is_signed) {
    fail("only inputs can be unsigned; weights that are never negative can take unipolar coding");
  }
  if (bipolar && std::holds_alternative<adders::Or>(design.adder))
    fail("OR does not add bipolar streams");
  check_multiplier(design);
  check_loading(design);
  check_passing(design);
}

std::optional<i32> top_of(const Stochastic& design) {
  const i32 top = i32{1} << width_of(with_generators(design).inputs, design.length);
  return design.coding == Coding::Bipolar ? top / 2 : top;
}

bool folds(const Stochastic& design) {
  return design.fold_batch_norm.value_or((design.streaming || !saturates(design.adder)) &&
                                         !has_given_weights(design));
}

}  // namespace

void validate(const Arithmetic& arithmetic) {
  std::visit([](const auto& design) { check(design); }, arithmetic);
}

WordLevels word_levels(const Levels& rule, i64 bits) {
  const i32 top = symmetric_top(bits);
  const bool is_binary = is_power_of_two(rule) || !depends_on_data(rule);
  // The kernels' 16-bit numbers are symmetric.
  const i32 low = is_binary && rule.reaches_top ? std::max(-top - 1, -symmetric_top(16)) : -top;
  return {is_binary || !rule.reaches_top ? top + 1 : top, rule.is_signed ? low : 0, top};
}

const Levels& input_levels_of(const Arithmetic& arithmetic) {
  static const Levels usual;
  if (const auto* fixed = std::get_if<Fixed>(&arithmetic)) return fixed->input_levels;
  const auto* stochastic = std::get_if<Stochastic>(&arithmetic);
  return stochastic != nullptr ? stochastic->input_levels : usual;
}

const ChipTraits* chip_of(const Arithmetic& arithmetic) {
  const auto* fixed = std::get_if<Fixed>(&arithmetic);
  return fixed != nullptr && fixed->chip ? &traits_of(*fixed->chip) : nullptr;
}

std::optional<i32> input_top(const Arithmetic& arithmetic) {
  return std::visit([](const auto& design) { return top_of(design); }, arithmetic);
}

bool folds_batch_norm(const Arithmetic& arithmetic) {
  return std::visit([](const auto& design) { return folds(design); }, arithmetic);
}

bool keeps_own_weights(const Arithmetic& arithmetic) {
  // Those ranges go into the weights.
  if (has_channel_ranges(input_levels_of(arithmetic))) return false;
  if (const auto* fixed = std::get_if<Fixed>(&arithmetic))
    return !fixed->chip && keeps_own_levels(fixed->weight_levels);
  const auto* stochastic = std::get_if<Stochastic>(&arithmetic);
  return stochastic != nullptr && !has_given_weights(*stochastic) &&
         keeps_own_levels(stochastic->weight_levels);
}

Stochastic with_widths(Stochastic design) {
  const int least_bits = design.coding == Coding::Bipolar ? 1 : 0;
  design.inputs = resolved(design.inputs, design.length, least_bits);
  design.weights = resolved(design.weights, design.length, least_bits);
  return design;
}

bool is_fused(const Stochastic& design) {
  const bool faulty_streams = design.faults && (design.faults->inputs || design.faults->weights);
  return design.coding == Coding::SplitUnipolar && design.multiplier == Multiplier::Gate &&
         counts_exactly(design.adder) && is_plain(design.inputs) && is_plain(design.weights) &&
         !faulty_streams && !design.input_levels.load_bits && !design.weight_levels.load_bits;
}

void require_weight_shape(const GivenStreams& given, Coding coding, const Shape& weights) {
  const Shape needed = coding == Coding::SplitUnipolar ? with_leading_axis(2, weights) : weights;
  const Shape found(given.words.shape().begin(), given.words.shape().end() - 1);
  if (found != needed) {
    fail("under this coding, its weights take streams of shape ", shape_text(needed), ", not ",
         shape_text(found));
  }
}

std::optional<std::string> correlation_warning(const Stochastic& given) {
  const Stochastic design = with_generators(given);
  const auto* mux = std::get_if<adders::Mux>(&design.adder);
  for (const Generator* operand : {&design.inputs, &design.weights}) {
    if (mux == nullptr || !are_correlated(mux->select, *operand, design.length)) continue;
    return text("the MUX's select and an operand's ", describe(*operand),
                " give correlated streams, so it does not compute the mean");
  }
  if (design.multiplier == Multiplier::Gate &&
      are_correlated(design.inputs, design.weights, design.length)) {
    return text(
        "the inputs' ", describe(design.inputs), " and the weights' ", describe(design.weights),
        " give correlated streams, so a multiplier does not compute their product: on equal "
        "numbers, AND is the minimum");
  }
  // What a tree makes of correlated products may be what it is for.
  if (!needs_independent_products(design.adder) ||
      std::holds_alternative<adders::Tree>(design.adder))
    return {};
  const auto* gate = std::get_if<adders::Or>(&design.adder);
  const std::string effect = gate != nullptr && gate->n > 1
                                 ? text("OR-", gate->n, " is the sum of the ", gate->n, " largest")
                                 : "OR is the maximum";
  for (const auto& [name, operand] :
       {std::pair("inputs", &given.inputs), {"weights", &given.weights}}) {
    if (!is_self_correlated(*operand, design.length)) continue;
    return text("the ", name, " under ", describe(*operand),
                " give correlated streams, which the adder ", describe(design.adder),
                " does not add: on equal numbers, ", effect,
                ". Leave the generator out, or give it a delay");
  }
  return {};
}

const NeuronFormat* neuron_format(const Arithmetic& arithmetic) {
  if (const ChipTraits* chip = chip_of(arithmetic)) return &chip->format;
  if (const auto* fixed = std::get_if<Fixed>(&arithmetic)) return &fixed->state;
  const auto* stochastic = std::get_if<Stochastic>(&arithmetic);
  return stochastic != nullptr ? &stochastic->state : nullptr;
}

i64 streamed_cycles(const Arithmetic& arithmetic) {
  const auto* design = std::get_if<Stochastic>(&arithmetic);
  return design != nullptr && design->streaming ? design->length : 0;
}

}  // namespace bitspike::detail
