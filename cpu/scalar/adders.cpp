// The products of explicit streams, and the adders that they go through.

#include <algorithm>
#include <bit>
#include <numeric>

#include "bitspike/cpu/scalar/sample.hpp"

namespace bitspike::detail::cpu::scalar {
namespace {

/// ORs the product of one input and one weight into `term`.
void multiply(const GateConv& step, const u64* input, const u64* weight, u64* term) {
  const i64 words = words_for(step.length);
  for (int rail = 0; rail < step.rails(); ++rail, weight += words) {
    const bool inverted = rail == 1 && step.inputs == GateConv::Inputs::complemented;
    for (i64 word = 0, used = 0; word < words; ++word) {
      u64 ones = inverted ? ~input[word] : input[rail * words + word];
      if (word == words - 1) ones &= tail_mask(step.length);
      if (!step.conditional) term[word] |= ones & weight[word];
      for (; step.conditional && ones != 0; ones &= ones - 1) {
        if (bit_of(weight, used++)) term[word] |= ones & -ones;
      }
    }
  }
}

void count_into(std::vector<i32>& counts, i64 word, u64 ones, i32 each) {
  for (; ones != 0; ones &= ones - 1) counts[64 * word + std::countr_zero(ones)] += each;
}

/// For each cycle.
std::vector<i32> count_terms(const GateConv& step, const std::vector<u64>& terms) {
  const i64 words = words_for(step.length);
  const i64 size = std::ssize(terms) / words;
  std::vector<i32> counts(step.length);
  for (i64 term = 0; term < size; term += step.pairs ? 2 : 1) {
    const bool paired = step.pairs && term + 1 < size;
    for (i64 word = 0; word < words; ++word) {
      const u64 first = terms[term * words + word];
      const u64 second = paired ? terms[(term + 1) * words + word] : first;
      count_into(counts, word, term % 4 == 0 ? first & second : first | second, paired ? 2 : 1);
    }
  }
  return counts;
}

/// Replaces each count by the output bit, and returns whether it saturated.
i32 run_counter_adder(const GateConv::CounterAdder& adder, i32 inputs, i64 filter,
                      std::vector<i32>& counts) {
  const bool has_bias = adder.bias.size() > 0;
  const u64* bias = has_bias ? adder.bias.rows(filter, 1).data() : nullptr;
  const i32 offset = adder.bipolar ? inputs + (has_bias ? 1 : 0) - adder.scale : 0;
  CounterAdderState state{};
  for (i64 cycle = 0; cycle < std::ssize(counts); ++cycle) {
    const i32 ones = counts[cycle] + (has_bias && bit_of(bias, cycle) ? 1 : 0);
    state = step_counter_adder(state, ones, offset, adder.scale, adder.bound);
    counts[cycle] = state.output;
  }
  return state.saturated;
}

}  // namespace

void execute(const WeightedGates& step, const Sample& sample) {
  const Convolution& shape = step.shape;
  const i64 words = words_for(step.length);
  const i64 channels = shape.group_channels();
  for (i64 i = 0; i < shape.outputs(); ++i) {
    std::vector<u64> terms(ceil_div(shape.fan_in(), step.group) * words);
    i32 inputs = 0;
    for_each_product<true>(shape, i, [&](i64 x, i64 w) {
      const i64 tap = w % shape.fan_in() / channels;
      const i64 by_columns =
          tap % shape.columns.kernel * shape.rows.kernel + tap / shape.columns.kernel;
      const i64 place = by_columns * channels + w % channels;
      multiply(step, sample.in<u64>() + x * step.input_rails() * words,
               &step.streams[w * step.rails() * words], &terms[place / step.group * words]);
      ++inputs;
    });
    std::vector<i32> counts = count_terms(step, terms);
    if (const auto& adder = step.counter_adder) {
      const i32 saturated = run_counter_adder(*adder, inputs, i % shape.filters, counts);
      if (adder->tally) add_to_tally(sample.batch, *adder->tally, saturated);
    }
    if (step.per_cycle) {
      std::ranges::copy(counts, sample.out<i32>() + i * step.length);
    } else {
      sample.out<i32>()[i] = std::reduce(counts.begin(), counts.end());
    }
  }
}

void execute(const CombineRails& step, const Sample& sample) {
  for (i64 i = 0; i < step.offsets.size() * step.filters; ++i) {
    const i32 first = sample.in<i32>()[i * step.rails];
    const i32 second = step.rails == 2 ? sample.in<i32>()[2 * i + 1] : 0;
    if (step.tally)
      add_to_tally(sample.batch, *step.tally, std::max(first, second) > step.most ? 1 : 0);
    sample.out<i32>()[i] =
        step.factor * (std::min(first, step.most) - std::min(second, step.most)) -
        step.offsets[i / step.filters];
  }
}

}  // namespace bitspike::detail::cpu::scalar
