#include "bitspike/bitstream/correlation.hpp"

#include <algorithm>
#include <cmath>
#include <numeric>

#include "bitspike/bitstream/sources.hpp"

namespace bitspike::detail {
namespace {

/// The covariance of two streams over a grid of levels, as a share of what equal numbers give.
double dependence(const Generate& a, i64 of_a, const Generate& b, i64 of_b, i64 sample) {
  constexpr int bins = 8;
  const i64 length = std::min<i64>(a.source.length, 4096);
  double below[bins][bins] = {};  // the share of cycles that are in this bin or a lower one of each
  for (i64 cycle = 0; cycle < length; ++cycle) {
    // An even stride would see only a part of Sobol's range.
    const i64 stride = a.source.length / length;
    const i64 at = cycle * stride + (cycle * BS_PHILOX_WEYL_0 >> 16) % stride;
    const u32 x = number_at(a, of_a, sample, at) * bins >> a.source.bits;
    const u32 y = number_at(b, of_b, 0, at) * bins >> b.source.bits;
    for (u32 i = x; i < bins; ++i) {
      for (u32 j = y; j < bins; ++j) below[i][j] += 1.0 / static_cast<double>(length);
    }
  }
  double found = 0;
  double largest = 1e-9;
  for (int cell = 0; cell < bins * bins; ++cell) {
    const double p = below[cell / bins][bins - 1];
    const double q = below[bins - 1][cell % bins];
    found += std::abs(below[cell / bins][cell % bins] - p * q);
    largest += std::min(p, q) - p * q;
  }
  return found / largest;
}

/// The first few streams of an operand, unless their numbers are no sequence that is known here.
std::optional<Generate> first_streams(Generator generator, i64 length) {
  constexpr i64 few = 8;
  auto* lfsr = std::get_if<Lfsr>(&generator);
  if (std::holds_alternative<Philox>(generator) || is_automatic(generator) ||
      std::holds_alternative<GivenStreams>(generator) || (lfsr != nullptr && lfsr->geo_seeds))
    return {};
  const bool seeded = lfsr != nullptr && lfsr->seeds;
  std::vector<i64> indices(seeded ? std::min(few, lfsr->seeds->size()) : few);
  std::iota(indices.begin(), indices.end(), 0);
  const i64 count = std::ssize(indices);
  if (seeded) lfsr->seeds = lfsr->seeds->reshaped({lfsr->seeds->size()}).rows(0, count);
  return make_generate(generator, length, Use::encode, 0, indices, count, 1);
}

bool is_alarming(double dependence, i64 length) {
  // Short streams are somewhat correlated by chance.
  return length >= 4 &&
         dependence > std::clamp(5 / std::sqrt(static_cast<double>(length)), 0.45, 0.99);
}

}  // namespace

bool are_correlated(const Generator& inputs, const Generator& weights, i64 length) {
  const auto a = first_streams(inputs, length);
  const auto b = first_streams(weights, length);
  if (!a || !b) return false;
  const i64 multipliers = std::min(a->starts.size(), b->starts.size());
  double total = 0;
  for (i64 i = 0; i < multipliers; ++i) total += dependence(*a, i, *b, i, 1);
  return is_alarming(total / static_cast<double>(multipliers), length);
}

bool is_self_correlated(const Generator& generator, i64 length) {
  if (std::holds_alternative<Philox>(generator)) return sharing_of(generator).per == Per::Layer;
  const auto streams = first_streams(generator, length);
  if (!streams) return false;
  double total = 0;
  double pairs = 0;
  for (i64 i = 1; i < streams->starts.size(); ++i) {
    for (i64 j = 0; j < i; ++j, ++pairs) total += dependence(*streams, i, *streams, j, 0);
  }
  return pairs > 0 && is_alarming(total / pairs, length);
}

double product_variance(const Generator& inputs, const Generator& weights, i64 length) {
  // Odd, since a net of base 2 has no error at all on a grid of halves and quarters.
  constexpr u32 bins = 15;
  const Source a = make_source(inputs, length, Use::inputs);
  const Source b = make_source(weights, length, Use::weights);
  const std::vector<u32> x = first_numbers(a);
  const std::vector<u32> w = first_numbers(b);
  const auto bin = [](u32 number, int bits) { return 1 + ((2 * number + 1) * bins >> (bits + 1)); };
  double counts[bins + 1][bins + 1] = {};
  for (i64 cycle = 0; cycle < length; ++cycle)
    ++counts[bin(x[cycle], a.bits)][bin(w[cycle], b.bits)];
  double sum = 0;
  double squares = 0;
  for (u32 i = 1; i <= bins; ++i) {
    for (u32 j = 1; j <= bins; ++j) {
      counts[i][j] += counts[i - 1][j] + counts[i][j - 1] - counts[i - 1][j - 1];
      const double error = counts[i][j] - static_cast<double>(length * i * j) / (bins * bins);
      sum += error;
      squares += error * error;
    }
  }
  return (squares - sum * sum / (bins * bins)) / (bins * bins);
}

}  // namespace bitspike::detail
