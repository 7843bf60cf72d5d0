// The steps on bitstreams.

#include <bit>
#include <cstdlib>

#include "bitspike/core/rules/levels.h"
#include "bitspike/core/threads.hpp"
#include "bitspike/cpu/scalar/sample.hpp"

namespace bitspike::detail::cpu::scalar {
namespace {

i64 count_ones(const u64* x, const u64* w, i64 length, Gate gate) {
  i64 count = 0;
  for (i64 word = 0; word < words_for(length); ++word) {
    count += std::popcount(gate == Gate::And ? x[word] & w[word] : x[word] ^ w[word]);
  }
  return gate == Gate::And ? count : length - count;
}

}  // namespace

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

}  // namespace bitspike::detail::cpu::scalar
