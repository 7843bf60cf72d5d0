// The steps on streams, most of them a bit at a time.

#include <algorithm>
#include <bit>
#include <cstdlib>
#include <numeric>
#include <utility>

#include "bitspike/core/threads.hpp"
#include "bitspike/cpu/scalar/sample.hpp"

namespace bitspike::detail::cpu::scalar {
namespace {

/// Makes each stream of a circuit from `machine(bit)`, a new function of the cycle. `bit(cycle)`
/// is then the symbol of the stream's operands.
template <class Circuit, class Machine>
void run_circuit(const Circuit& step, int operands, const Sample& sample, const Machine& machine) {
  const i64 words = words_for(step.length);
  for (i64 first = 0; first < step.streams * words; first += words) {
    put_stream(sample.out<u64>() + first, step.length, machine([&](i64 cycle) {
                 u32 symbol = 0;
                 for (int j = 0; j < operands; ++j)
                   symbol |= u32{bit_of(sample.in<u64>(j) + first, cycle)} << j;
                 return symbol;
               }));
  }
}

i64 count_ones(const u64* x, const u64* w, i64 length, Gate gate) {
  i64 count = 0;
  for (i64 word = 0; word < words_for(length); ++word) {
    count += std::popcount(gate == Gate::And ? x[word] & w[word] : x[word] ^ w[word]);
  }
  return gate == Gate::And ? count : length - count;
}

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

/// Each one of the product goes to the first of its group's terms that has none in that cycle.
void add_to_group(const GateConv& step, const std::vector<u64>& product, u64* terms) {
  const i64 words = std::ssize(product);
  for (i64 word = 0; word < words; ++word) {
    u64 left = product[word];
    for (int k = 0; k < step.group_limit; ++k) {
      u64& term = terms[k * words + word];
      left &= std::exchange(term, term | left);
    }
  }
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

/// For each cycle, from (places, words) of products.
std::vector<i32> count_trees(const GateConv& step, const std::vector<u64>& products) {
  const i64 words = words_for(step.length), places = step.shape.fan_in();
  std::vector<i32> counts(step.length);
  for (i64 cycle = 0; cycle < step.length; ++cycle) {
    for (i64 first = 0; first < places; first += step.group) {
      std::vector<i32> bits(std::min(step.group, places - first));
      for (i64 i = 0; i < std::ssize(bits); ++i)
        bits[i] = bit_of(&products[(first + i) * words], cycle) ? 1 : 0;
      counts[cycle] += tree_result(step.tree, std::move(bits));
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

void execute(const Generate& step, const Sample& sample) {
  const Source& source = step.source;
  const i64 index = sample.batch.sample_of(sample.row);
  for (i64 i = 0; i < step.streams * step.rails; ++i) {
    const i64 stream = step.rails_first ? i % step.streams : i / step.rails;
    const i64 rail = step.rails_first ? i / step.streams : i % step.rails;
    const i32 level = sample.in<i32>()[stream];
    const i64 start = step.starts.size() > 0 ? step.starts[stream] : source.shared() ? 0 : stream;
    encode_window(source, start + (source.shared() ? index * step.advance : 0),
                  step.rotations.size() > 0 ? step.rotations[stream] : 0, index,
                  relu_level(rail == 0 ? level : -level), sample.out<u64>() + i * source.words(),
                  sample.batch.step_of(sample.row));
  }
}

void execute(const Corrupt& step, const Sample& sample) {
  const Source& source = step.source;
  std::vector<u64> flips(source.words());
  for (i64 i = 0; i < step.stuck_low.size(); ++i) {
    encode_stream(source, i, sample.batch.sample_of(sample.row), step.flip_level, flips.data(),
                  sample.batch.step_of(sample.row));
    if (step.words) {
      sample.out<i32>()[i] =
          faulty_word(sample.in<i32>()[i], static_cast<u32>(flips[0]), step.stuck_low[i],
                      step.stuck_high[i], static_cast<i32>(source.length));
      continue;
    }
    put_stream(sample.out<u64>() + i * source.words(), source.length, [&](i64 cycle) {
      const bool bit =
          bit_of(sample.in<u64>() + i * source.words(), cycle) != bit_of(flips.data(), cycle);
      return (bit && step.stuck_low[i] == 0) || step.stuck_high[i] != 0;
    });
  }
}

void execute(const LoadLevels& step, const Sample& sample) {
  const Generate& made = step.made;
  const Source& source = made.source;
  const i64 moved = sample.batch.sample_of(sample.row) * made.advance;
  for (i64 i = 0; i < made.streams * made.rails; ++i) {
    const i64 stream = i / made.rails, start = made.starts.size() > 0 ? made.starts[stream] : 0;
    const u32 level = relu_level(sample.in<i32>()[stream] * (i % made.rails == 0 ? 1 : -1));
    put_stream(sample.out<u64>() + i * source.words(), source.length, [&](i64 cycle) {
      if (cycle >= step.missing.size())
        return bit_of(sample.in<u64>(1) + i * source.words(), cycle);
      const u32 number = source.sequence[(start + moved + cycle) % source.sequence.size()];
      return rotated(number, made.rotations.size() > 0 ? made.rotations[stream] : 0, source.bits) <
             level >> step.missing[cycle] << step.missing[cycle];
    });
  }
}

void execute(const SelectBits& step, const Sample& sample) {
  for (i64 i = 0; i < step.streams * step.rails; ++i) {
    const i32 level = sample.in<i32>()[i / step.rails];
    const bool is_second = i % step.rails == 1;
    const i32 value =
        step.is_offset ? level + (1 << step.bits >> 1) : relu_level(is_second ? -level : level);
    put_stream(sample.out<u64>() + i * words_for(step.length), step.length, [&](i64 cycle) {
      const int bit = step.bits - 1 - std::countr_zero(static_cast<u64>(cycle + 1));
      return (bit >= 0 && (value >> bit & 1) != 0) != (step.is_offset && is_second);
    });
  }
}

void execute(const Logic& step, const Sample& sample) {
  run_circuit(step, step.operands, sample, [&](auto symbol) {
    return [&step, symbol](i64 cycle) { return (step.table >> symbol(cycle) & 1) != 0; };
  });
}

void execute(const ShiftStream& step, const Sample& sample) {
  run_circuit(step, 1, sample, [&](auto symbol) {
    return [&step, symbol](i64 cycle) {
      return cycle >= step.cycles && symbol(cycle - step.cycles) != 0;
    };
  });
}

void execute(const Machine& step, const Sample& sample) {
  run_circuit(step, step.operands, sample, [&](auto symbol) {
    return [&step, symbol, state = i64{step.first_state}](i64 cycle) mutable {
      const i32 entry = step.table[(state << step.operands) + symbol(cycle)];
      state = entry / 2;
      return entry % 2 != 0;
    };
  });
}

void execute(const CountConv& step, const Sample& sample) {
  const i64 words = words_for(step.length);
  const auto* inputs = sample.in<u64>();
  const auto* weights = elements<u64>(sample.batch.operands[1]);
  for (i64 i = 0; i < step.shape.outputs(); ++i) {
    i64 count = 0;
    for_each_product<true>(step.shape, i, [&](i64 x, i64 w) {
      count += count_ones(inputs + x * words, weights + w * words, step.length, step.gate);
    });
    sample.out<i64>()[i] = count;
  }
}

EncodedConv::EncodedConv(const StochasticConv& step)
    : StochasticConv(step), weight_streams(weights.size() * weight_source.words()) {
  parallel_for(weights.size(), [&](i64 w) {
    encode_stream(weight_source, w, 0, std::abs(weights[w]),
                  &weight_streams[w * weight_source.words()]);
  });
}

void execute(const EncodedConv& step, const Sample& sample) {
  const Convolution& shape = step.shape;
  const Source& source = step.input_source;
  const i64 words = source.words();
  const auto* levels = sample.in<i32>();
  std::vector<u64> streams(shape.inputs() * words);
  for (i64 x = 0; x < shape.inputs(); ++x) {
    const i64 stream = x % shape.channels * shape.input_pixels() + x / shape.channels;
    encode_stream(source, stream, sample.batch.sample_of(sample.row), std::abs(levels[x]),
                  &streams[x * words], sample.batch.step_of(sample.row));
  }
  for (i64 i = 0; i < shape.outputs(); ++i) {
    i64 sum = 0;
    for_each_product(shape, i, [&](i64 x, i64 w) {
      const i64 count = count_ones(&streams[x * words], &step.weight_streams[w * words],
                                   source.length, Gate::And);
      sum += (levels[x] < 0) == (step.weights[w] < 0) ? count : -count;
    });
    sample.out<i32>()[i] = static_cast<i32>(sum);
  }
}

void execute(const WeightedGates& step, const Sample& sample) {
  const Convolution& shape = step.shape;
  const i64 words = words_for(step.length);
  const i64 channels = shape.group_channels();
  const bool has_tree = !step.tree.empty();
  std::vector<u64> product(words);
  std::vector<i32> first_rail;
  for (i64 i = 0; i < shape.outputs(); ++i) {
    std::vector<u64> terms((has_tree ? shape.fan_in() : step.terms()) * words);
    i32 inputs = 0;
    for_each_product<true>(shape, i, [&](i64 x, i64 w) {
      const i64 tap = w % shape.fan_in() / channels;
      const i64 by_columns =
          tap % shape.columns.kernel * shape.rows.kernel + tap / shape.columns.kernel;
      const i64 place = by_columns * channels + w % channels;
      std::ranges::fill(product, 0);
      multiply(step, sample.in<u64>() + x * step.input_rails() * words,
               &step.streams[w * step.rails() * words], product.data());
      if (has_tree) {
        std::ranges::copy(product, &terms[place * words]);
      } else {
        add_to_group(step, product, &terms[place / step.group * step.group_limit * words]);
      }
      ++inputs;
    });
    std::vector<i32> counts = has_tree ? count_trees(step, terms) : count_terms(step, terms);
    if (const auto& adder = step.counter_adder) {
      const i32 saturated = run_counter_adder(*adder, inputs, i % shape.filters, counts);
      if (adder->tally) add_to_tally(sample.batch, *adder->tally, saturated);
    }
    if (step.sends) {
      const int rails = step.sends->rule.in_rails;
      if (i % rails == 0) first_rail = counts;
      if (i % rails + 1 < rails) continue;
      for (i64 cycle = 0; rails == 2 && cycle < step.length; ++cycle)
        first_rail[cycle] -= counts[cycle];
      send_stream(*step.sends, i / rails, first_rail, sample);
    } else if (step.per_cycle) {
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
