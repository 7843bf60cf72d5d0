#include "bitspike/bitstream/wiring.hpp"

#include <algorithm>

#include "bitspike/bitstream/sources.hpp"
#include "bitspike/core/threads.hpp"

namespace bitspike::detail {
namespace {

constexpr i64 most_bits = i64{1} << 30;
constexpr i64 most_weight_words = i64{1} << 28;

std::vector<i64> selections(const Gates& gates, const Generator& select, i64 group) {
  const Convolution& shape = gates.shape;
  const i64 channels = shape.group_channels();
  std::vector<i64> selected;
  for (const i64 own : selected_inputs(select, gates.length, group, gates.node)) {
    for (i64 place = own; place - own < shape.fan_in(); place += group) {
      const i64 column = place / channels / shape.rows.kernel;
      const i64 row = place / channels % shape.rows.kernel;
      const i64 product = (row * shape.columns.kernel + column) * channels + place % channels;
      selected.push_back(place < shape.fan_in() ? product : -1);
    }
  }
  return selected;
}

/// Which of a weight's rails meets an input's on the way to the adder of an output's.
int weight_rail(int input_rail, int output_rail) { return input_rail ^ output_rail; }

/// For each product, the cycles in which a MUX passes it. Empty without one.
Tensor<u64> passed_cycles(const Gates& gates, const std::vector<i64>& selected) {
  if (selected.empty()) return {};
  const i64 words = words_for(gates.length);
  std::vector<u64> passed(gates.shape.fan_in() * words);
  for (i64 i = 0, groups = std::ssize(selected) / gates.length; i < std::ssize(selected); ++i) {
    const i64 cycle = i / groups;
    if (selected[i] >= 0) passed[selected[i] * words + cycle / 64] |= u64{1} << cycle % 64;
  }
  return {{gates.shape.fan_in(), words}, std::move(passed)};
}

Tensor<u64> adder_weights(const Gates& gates, int rails, const std::vector<i64>& selected) {
  const i64 words = words_for(gates.length);
  const i64 fan_in = gates.shape.fan_in();
  const int own_rails = rails_of(gates.coding);
  require_room_for_streams(gates.shape, gates.length);
  Tensor<u64> own = gates.weights();
  if (own_rails == 1 && rails == 1 && selected.empty()) return own;
  const Tensor<u64> passed = passed_cycles(gates, selected);
  const i64 adders = i64{gates.shape.filters} * own_rails;
  std::vector<u64> all(adders * fan_in * rails * words);
  parallel_for(adders, [&](i64 adder) {
    u64* out = &all[adder * fan_in * rails * words];
    for (i64 i = 0; i < fan_in * rails; ++i, out += words) {
      const auto rail = static_cast<int>(i % rails);
      const i64 weight = adder / own_rails * fan_in + i / rails;
      const int from = own_rails == 2 ? weight_rail(rail, static_cast<int>(adder % 2)) : 0;
      const u64* stream = own.data() + (weight * own_rails + from) * words;
      // XNOR is x AND w, or else NOT x AND NOT w.
      const bool inverts = gates.coding == Coding::Bipolar && rail == 1;
      const auto [if_zero, if_one] =
          gates.gate ? gates.gate->bits[1 - rail] : std::array{inverts, !inverts};
      for (i64 word = 0; word < words; ++word) {
        out[word] = ((if_one ? stream[word] : 0) | (if_zero ? ~stream[word] : 0)) &
                    (selected.empty() ? ~u64{0} : passed[i / rails * words + word]);
      }
      out[words - 1] &= tail_mask(gates.length);
    }
  });
  return {{adders, fan_in, rails, words}, std::move(all)};
}

/// For each output pixel, the sum of `by_tap` over the taps that are inside the image.
std::vector<i32> inside_sums(const Convolution& shape, const std::vector<i64>& by_tap) {
  std::vector<i32> sums(shape.output_pixels());
  for (int pixel = 0; pixel < shape.output_pixels(); ++pixel) {
    for (int tap = 0; tap < shape.taps(); ++tap) {
      const int y = shape.rows.input(pixel / shape.columns.outputs, tap / shape.columns.kernel);
      const int x = shape.columns.input(pixel % shape.columns.outputs, tap % shape.columns.kernel);
      if (shape.rows.contains(y) && shape.columns.contains(x))
        sums[pixel] += static_cast<i32>(by_tap[tap]);
    }
  }
  return sums;
}

Tensor<u64> reordered(const Tensor<u64>& words, const Convolution& shape, int rails,
                      bool to_wired) {
  const i64 weights = shape.filters * shape.fan_in();
  const i64 each = words.size() / weights / rails;
  std::vector<u64> moved(words.size());
  for (i64 i = 0; i < weights * rails; ++i) {
    if (i % 65'536 == 0) Heartbeat::checkpoint();
    const i64 outside =
        i % rails * weights + channel_major_index(i / rails, shape.taps(), shape.group_channels());
    std::copy_n(words.data() + (to_wired ? outside : i) * each, each,
                &moved[(to_wired ? i : outside) * each]);
  }
  return {{weights * rails, each}, std::move(moved)};
}

}  // namespace

bool can_wire(const Convolution& shape, i64 length) { return shape.fan_in() * length < most_bits; }

void require_room_for_streams(const Convolution& shape, i64 length) {
  if (shape.filters * shape.fan_in() * words_for(length) <= most_weight_words) return;
  fail(shape.filters, " neurons of ", shape.fan_in(), " inputs at length ", length,
       " are past the limit of 2^34 bits in all weights, where their streams are given or faulty");
}

i32 count_factor(const Wiring& wiring, Coding coding) {
  return static_cast<i32>(wiring.worth) * (coding == Coding::Bipolar ? 2 : 1);
}

std::vector<i32> cycle_offsets(const Wiring& wiring, Coding coding) {
  std::vector<i32> offsets(wiring.bits.size());
  if (coding != Coding::Bipolar) return offsets;
  std::ranges::transform(wiring.bits, offsets.begin(),
                         [&](i32 bits) { return static_cast<i32>(bits / wiring.step.length); });
  return offsets;
}

Wiring wire(const Gates& gates) {
  const Convolution& shape = gates.shape;
  if (!can_wire(shape, gates.length)) {
    fail(shape.fan_in(), " inputs to a neuron at length ", gates.length,
         " are past the limits of this design: 2^30 bits at one adder");
  }
  const bool bipolar = gates.coding == Coding::Bipolar;
  Wiring wiring{{shape,
                 gates.length,
                 gates.input_rails == 2  ? GateConv::Inputs::two_rails
                 : bipolar || gates.gate ? GateConv::Inputs::complemented
                                         : GateConv::Inputs::one_rail,
                 {},
                 gates.conditional}};
  GateConv& step = wiring.step;
  step.shape.filters *= rails_of(gates.coding);
  step.pairs = std::holds_alternative<adders::Apc>(gates.adder);
  if (const auto* adder = std::get_if<adders::Or>(&gates.adder)) {
    const OrGroups groups = groups_of(*adder, shape);
    if (groups.is_scattered) {
      fail("the groups of the adder ", describe(gates.adder),
           " are not neighbours in this kernel, "
           "and only a layer in a Simulator gathers them");
    }
    // A group that can put out all its ones is counted exactly, which is faster.
    if (groups.size > adder->n) {
      step.group = groups.size;
      step.group_limit = static_cast<int>(adder->n);
    }
  }
  if (const auto* adder = std::get_if<adders::Tree>(&gates.adder)) {
    step.tree = levels_of(*adder);
    for (const TreeLevel& level : step.tree) step.group *= level.inputs;
    step.group_limit = std::max(std::ranges::max(step.tree.back().table), 1);
    wiring.worth = adder->scale;
    require_between("the largest sum of its tree", step.terms() * gates.length * adder->scale, 1,
                    most_bits - 1);
  }

  std::vector<i64>& selected = wiring.selected;
  std::vector<i64> bits_by_tap(shape.taps(), shape.group_channels() * gates.length);
  if (const auto* mux = std::get_if<adders::Mux>(&gates.adder)) {
    wiring.scale = std::min(mux->group.value_or(shape.fan_in()), shape.fan_in());
    require_between("the number of its MUXs times the length",
                    ceil_div(shape.fan_in(), wiring.scale) * gates.length, 1, max_layer_elements);
    selected = selections(gates, mux->select, wiring.scale);
    std::ranges::fill(bits_by_tap, 0);
    for (const i64 product : selected) {
      if (product >= 0) ++bits_by_tap[product / shape.group_channels()];
    }
  }
  wiring.bits = inside_sums(shape, bits_by_tap);
  if (const auto* adder = std::get_if<adders::Counter>(&gates.adder)) {
    wiring.scale = adder->scale.value_or(shape.fan_in() + (gates.bias.size() > 0 ? 1 : 0));
    step.counter_adder = {static_cast<i32>(wiring.scale), i32{1} << (adder->depth - 2), bipolar,
                          gates.bias};
    std::ranges::fill(wiring.bits, gates.length);
  }
  step.weights = [gates, rails = step.rails(), selected] {
    return adder_weights(gates, rails, selected);
  };
  if (!gates.generated || gates.gate) return wiring;
  step.generated = [gates, selected] {
    GeneratedWeights weights = gates.generated();
    weights.passed = passed_cycles(gates, selected);
    return weights;
  };
  return wiring;
}

std::vector<i64> channel_major_indices(i64 rows, i64 pixels, i64 channels) {
  std::vector<i64> indices(rows * pixels * channels);
  for (i64 i = 0; i < std::ssize(indices); ++i)
    indices[i] = channel_major_index(i, pixels, channels);
  return indices;
}

Tensor<u64> wired_order(const Tensor<u64>& words, const Convolution& shape, int rails) {
  return reordered(words, shape, rails, true);
}

Tensor<u64> public_order(const Tensor<u64>& words, const Convolution& shape, int rails) {
  return reordered(words, shape, rails, false);
}

}  // namespace bitspike::detail
