#include "bitspike/core/steps/matmul.hpp"

#include <bit>

#include "bitspike/core/rules/integers.h"
#include "bitspike/cpu/scalar/sample.hpp"

namespace bitspike::detail::cpu::scalar {
namespace {

/// Calls `visit(element of the first, element of the second)` for the products of one output.
template <class Visit>
void for_each_pair(const MatMul& step, i64 output, const Visit& visit) {
  const i64 line = output / step.columns, matrix = line / step.rows;
  for (i64 k = 0; k < step.depth; ++k)
    visit(line * step.depth + k, (matrix * step.depth + k) * step.columns + output % step.columns);
}

void multiply_matrices(const MatMul& step, MatMul::OfReals /*reals*/, const Sample& sample) {
  const auto *first = sample.in<float>(0), *second = sample.in<float>(1);
  for (i64 i = 0; i < step.outputs(); ++i) {
    float sum = 0;
    for_each_pair(step, i, [&](i64 a, i64 b) { sum = BS_FMA(first[a], second[b], sum); });
    sample.out<float>()[i] = finish_sum(sum);
  }
}

void multiply_matrices(const MatMul& step, const MatMul::OfLevels& levels, const Sample& sample) {
  const auto *first = sample.in<i32>(0), *second = sample.in<i32>(1);
  const auto& limit = levels.accumulator;
  for (i64 i = 0; i < step.outputs(); ++i) {
    i64 sum = 0;
    bool overflowed = false;
    for_each_pair(step, i, [&](i64 a, i64 b) {
      const i64 exact = sum + i64{first[a]} * second[b];
      sum = limit ? accumulated(exact, limit->bits, limit->wraps) : exact;
      overflowed = overflowed || sum != exact;
    });
    if (limit) add_to_tally(sample.batch, limit->tally, overflowed);
    if (levels.wide) {
      sample.out<i64>()[i] = sum;
    } else {
      sample.out<i32>()[i] = static_cast<i32>(sum);
    }
  }
}

void multiply_matrices(const MatMul& step, const MatMul::OfStreams& sources, const Sample& sample) {
  const auto *first = sample.in<i32>(0), *second = sample.in<i32>(1);
  const i64 words = sources.first.words();
  const auto encoded = [&](const Source& source, const i32* levels, i64 count) {
    std::vector<u64> streams(count * words);
    for (i64 i = 0; i < count; ++i) {
      encode_stream(source, i, sample.batch.sample_of(sample.row), std::abs(levels[i]),
                    &streams[i * words], sample.batch.step_of(sample.row));
    }
    return streams;
  };
  const std::vector<u64> x = encoded(sources.first, first, step.first_elements());
  const std::vector<u64> y = encoded(sources.second, second, step.second_elements());
  for (i64 i = 0; i < step.outputs(); ++i) {
    i32 sum = 0;
    for_each_pair(step, i, [&](i64 a, i64 b) {
      const i32 sign = (first[a] < 0) == (second[b] < 0) ? 1 : -1;
      for (i64 word = 0; word < words; ++word)
        sum += sign * std::popcount(x[a * words + word] & y[b * words + word]);
    });
    sample.out<i32>()[i] = sum;
  }
}

}  // namespace

void execute(const MatMul& step, const Sample& sample) {
  std::visit([&](const auto& of) { multiply_matrices(step, of, sample); }, step.of);
}

}  // namespace bitspike::detail::cpu::scalar
