#include "bitspike/bitstream/correlation.hpp"

#include <algorithm>
#include <cmath>
#include <numeric>

#include "bitspike/bitstream/sources.hpp"

namespace bitspike::detail {
namespace {

/// The covariance of two streams over a grid of levels, as a share of what equal numbers give.
double dependence(const Generate& a, const Generate& b, i64 stream) {
  constexpr int bins = 8;
  const i64 length = std::min<i64>(a.source.length, 4096);
  double below[bins][bins] = {};  // the share of cycles that are in this bin or a lower one of each
  for (i64 cycle = 0; cycle < length; ++cycle) {
    // An even stride would see only a part of Sobol's range.
    const i64 stride = a.source.length / length;
    const i64 at = cycle * stride + (cycle * BS_PHILOX_WEYL_0 >> 16) % stride;
    const u32 x = number_at(a, stream, 1, at) * bins >> a.source.bits;
    const u32 y = number_at(b, stream, 0, at) * bins >> b.source.bits;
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

}  // namespace

bool are_correlated(const Generator& inputs, const Generator& weights, i64 length) {
  std::vector<Generator> both{inputs, weights};
  i64 multipliers = 8;
  for (const Generator& each : both) {
    const auto* lfsr = std::get_if<Lfsr>(&each);
    if (std::holds_alternative<Philox>(each) || std::holds_alternative<GivenStreams>(each))
      return false;
    if (lfsr != nullptr && lfsr->geo_seeds) return false;
    if (lfsr != nullptr && lfsr->seeds) multipliers = std::min(multipliers, lfsr->seeds->size());
  }
  std::vector<i64> indices(multipliers);
  std::iota(indices.begin(), indices.end(), 0);
  std::vector<Generate> steps;
  for (Generator& each : both) {
    if (auto* lfsr = std::get_if<Lfsr>(&each); lfsr != nullptr && lfsr->seeds) {
      lfsr->seeds = lfsr->seeds->reshaped({lfsr->seeds->size()}).rows(0, multipliers);
    }
    steps.push_back(make_generate(each, length, Use::encode, 0, indices, multipliers, 1));
  }
  double total = 0;
  for (const i64 stream : indices) total += dependence(steps[0], steps[1], stream);
  // Short streams are somewhat correlated by chance.
  const double alarming = std::clamp(5 / std::sqrt(static_cast<double>(length)), 0.45, 0.99);
  return length >= 4 && total / static_cast<double>(multipliers) > alarming;
}

}  // namespace bitspike::detail
