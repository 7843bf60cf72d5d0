#include "bitspike/cpu/steps/spikes/neuron_constants.hpp"

#include <cmath>

#include "bitspike/cpu/host_backend.hpp"

namespace bitspike::detail::cpu {
namespace {

template <class Block>
Buffer allocate_blocks(i64 neurons) {
  return allocate_host(ceil_div(neurons, neuron_block) * i64{sizeof(Block)});
}

struct LevelProduct {
  i64 coefficient, addend;
  int shift;
  bool floors;
};

/// Sets one lane, and lowers `bound` to where that is exact and small: to -1 if it is nowhere.
void set_product(Products& products, i64 lane, const LevelProduct& product, i32& bound) {
  const auto [coefficient, addend, shift, floors] = product;
  const double unit = std::ldexp(1.0, -shift);
  products.factor[lane] = static_cast<double>(coefficient) * unit;
  // Just under a half less, the nearest whole number is the floor.
  products.offset[lane] = static_cast<double>(addend) * unit - (floors ? (1 - unit) / 2 : 0);
  constexpr int exact_bits = 51, small_bits = std::countr_zero(u32{small_level});
  const i64 room = (i64{1} << std::min(exact_bits, small_bits + shift)) - std::abs(addend);
  const i64 largest = room < 0 ? -1 : room / std::max<i64>(std::abs(coefficient), 1);
  bound = static_cast<i32>(std::min<i64>(bound, largest));
}

}  // namespace

RealNeurons::RealNeurons(const Neurons& step)
    : blocks_(allocate_blocks<RealNeuronBlock>(step.size())) {
  const auto& neurons = std::get<Tensor<RealNeuron>>(step.parameters);
  for (i64 at = 0; at < round_up(step.size(), neuron_block); ++at) {
    const RealNeuron& of = neurons[std::min(at, step.size() - 1)];
    RealNeuronBlock& to = elements<RealNeuronBlock>(blocks_)[at / neuron_block];
    const i64 lane = at % neuron_block;
    to.current_decay[lane] = of.current_decay;
    to.current_gain[lane] = of.current_gain;
    to.decay[lane] = of.decay;
    to.gain[lane] = of.gain;
    to.drift[lane] = of.drift;
    to.threshold[lane] = of.threshold;
    to.v_reset[lane] = of.v_reset;
    to.v_floor[lane] = of.v_floor;
    to.refractory[lane] = of.refractory;
  }
}

i64 RealNeurons::advance(const Isa& isa, const NeuronStep<float>& job, i64 block) const {
  isa.spikes.step_reals(job, elements<RealNeuronBlock>(blocks_) + block);
  return 0;
}

IntNeurons::IntNeurons(const Neurons& step)
    : blocks_(allocate_blocks<IntNeuronBlock>(step.size())), bounds_{small_level, small_level,
                                                                     small_level, small_level,
                                                                     small_level, true} {
  const auto& neurons = std::get<Tensor<IntNeuron>>(step.parameters);
  const int shift = step.kind.shift;
  const bool floors = step.kind.floors != 0;
  // The neurons that fill the last block stay at rest, so that they never overflow.
  plain_.assign(neurons.begin(), neurons.end());
  plain_.resize(round_up(step.size(), neuron_block), {0, 0, 0, 0, 1 << shift, 2, 0, 0, 0});
  for (i64 at = 0; at < std::ssize(plain_); ++at) {
    const IntNeuron& of = plain_[at];
    IntNeuronBlock& to = elements<IntNeuronBlock>(blocks_)[at / neuron_block];
    const i64 lane = at % neuron_block;
    set_product(to.current_leak, lane, {-of.current_leak, 0, shift, floors}, bounds_.current);
    set_product(to.current_gain, lane, {of.current_gain, 0, shift, floors}, bounds_.input);
    set_product(to.leak, lane, {-of.leak, of.drift, shift, floors}, bounds_.voltage);
    set_product(to.gain, lane, {of.gain, 0, shift, floors}, bounds_.drive);
    to.threshold[lane] = of.threshold;
    to.v_reset[lane] = of.v_reset;
    to.v_floor[lane] = of.v_floor;
    to.refractory[lane] = of.refractory;
    bounds_.unit_gain &= of.gain == 1 << shift;
    const i64 threshold = std::max<i64>(std::abs(i64{of.threshold}), 1);
    bounds_.spikes = static_cast<i32>(std::min<i64>(bounds_.spikes, 4 * small_level / threshold));
  }
}

i64 IntNeurons::advance(const Isa& isa, const NeuronStep<i32>& job, i64 block) const {
  return isa.spikes.step_integers(job, elements<IntNeuronBlock>(blocks_) + block, bounds_,
                                  &plain_[block * neuron_block]);
}

NeuronScale::NeuronScale(const LevelScale& scale, i64 neurons)
    : products_(allocate_blocks<Products>(neurons)) {
  for (i64 at = 0; at < round_up(neurons, neuron_block); ++at) {
    const i64 channel = at % std::ssize(scale.shift);
    plain_.multiplier.push_back(at < neurons ? scale.multiplier[channel] : 0);
    plain_.bias.push_back(at < neurons ? scale.bias[channel] : 0);
    plain_.shift.push_back(scale.shift[channel]);
    set_product(elements<Products>(products_)[at / neuron_block], at % neuron_block,
                {plain_.multiplier[at], plain_.bias[at], plain_.shift[at], false}, bound_);
  }
}

void NeuronScale::apply(const Isa& isa, const i32* sums, Range blocks, i32* out) const {
  if (isa.spikes.scale(sums, elements<Products>(products_) + blocks.first, blocks.count, bound_,
                       out)) {
    return;
  }
  const i64 first = blocks.first * neuron_block;
  isa.levels_of_sums[0](sums,
                        {&plain_.multiplier[first], &plain_.shift[first], &plain_.bias[first]},
                        false, no_clip, out, blocks.count * neuron_block);
}

}  // namespace bitspike::detail::cpu
