#include "bitspike/bitstream/least_bias.hpp"

#include <algorithm>
#include <cmath>
#include <numeric>

#include "bitspike/core/threads.hpp"

namespace bitspike::detail {
namespace {

/// Past this, the bias of any constant is too small to matter, and the search would take seconds.
constexpr int searched_bits = 18;
/// So many constants of the least overall bias are looked at level by level.
constexpr i64 shortlisted = 64;
/// A bias of all products adds up over a neuron's inputs, and then from layer to layer.
constexpr double overall_weight = 4;

/// For each number of a generator, the chance that an operand's level is above it.
using Chances = std::vector<double>;

double mean_of(const Chances& chances) {
  return std::accumulate(chances.begin(), chances.end(), 0.0) / static_cast<double>(chances.size());
}

/// Operands whose magnitude exceeds u with the chance (1 - u)^steepness. Under bipolar coding they
/// are positive, or with `both_signs` as often negative.
Chances small_operands(int bits, int steepness, Coding coding, bool both_signs) {
  Chances chances(i64{1} << bits);
  for (std::size_t number = 0; number < chances.size(); ++number) {
    const double share = (static_cast<double>(number) + 0.5) / static_cast<double>(chances.size());
    const double value = coding == Coding::Bipolar ? 2 * share - 1 : share;
    double beyond = both_signs && coding == Coding::Bipolar ? 0.5 : 1;
    for (int factor = 0; factor < steepness; ++factor) beyond *= 1 - std::abs(value);
    chances[number] = value > 0 ? beyond : both_signs ? 1 - beyond : 1;
  }
  return chances;
}

/// One operand of the products.
struct Side {
  std::vector<u32> numbers;
  std::vector<Chances> operands;
};

Side side_of(const Source& source, i64 cycles, const std::vector<int>& steepnesses, Coding coding,
             bool both_signs) {
  if (!source.shared()) return {std::vector<u32>(cycles), {{1}}};
  const int bits = std::min(source.bits, searched_bits);
  Side side{{source.sequence.begin(), source.sequence.begin() + cycles}, {}};
  for (u32& number : side.numbers) number >>= source.bits - bits;
  for (const int steepness : steepnesses)
    side.operands.push_back(small_operands(bits, steepness, coding, both_signs));
  return side;
}

/// For each number of `own`, the mean ones of the partner's streams in the cycles that have it.
Chances ones_met(const Side& own, u32 own_mask, const Side& other, u32 other_mask,
                 const Chances& partner) {
  Chances met(own.operands[0].size());
  for (std::size_t cycle = 0; cycle < own.numbers.size(); ++cycle)
    met[own.numbers[cycle] ^ own_mask] += partner[other.numbers[cycle] ^ other_mask];
  return met;
}

/// Walsh and Hadamard's transform, under which a sum over i of a[i] b[i ^ c] is a product.
Chances transformed(Chances values) {
  Heartbeat::checkpoint();
  for (std::size_t half = 1; half < values.size(); half *= 2) {
    for (std::size_t first = 0; first < values.size(); first += 2 * half) {
      for (std::size_t i = first; i < first + half; ++i) {
        const double difference = values[i] - values[i + half];
        values[i] += values[i + half];
        values[i + half] = difference;
      }
    }
  }
  return values;
}

/// For every constant, the squares of the mean errors of a count, added over the kinds of operand.
std::vector<double> overall_biases(const Side& own, const Side& other) {
  std::vector<double> squares(own.operands[0].size());
  const auto cycles = static_cast<double>(own.numbers.size());
  for (const Chances& partner : other.operands) {
    const Chances met = transformed(ones_met(own, 0, other, 0, partner));
    for (const Chances& operand : own.operands) {
      Chances counts = transformed(operand);
      std::ranges::transform(counts, met, counts.begin(), std::multiplies());
      counts = transformed(std::move(counts));
      const double exact = cycles * mean_of(operand) * mean_of(partner);
      for (std::size_t mask = 0; mask < squares.size(); ++mask) {
        const double bias = counts[mask] / static_cast<double>(counts.size()) - exact;
        squares[mask] += bias * bias;
      }
    }
  }
  return squares;
}

/// The same where the level of `own` is known, as a mean over its levels.
double bias_by_level(const Side& own, u32 own_mask, const Side& other, u32 other_mask) {
  double squares = 0;
  for (const Chances& partner : other.operands) {
    const Chances met = ones_met(own, own_mask, other, other_mask, partner);
    const double each = static_cast<double>(own.numbers.size()) * mean_of(partner) /
                        static_cast<double>(met.size());
    double bias = 0;
    for (std::size_t level = 1; level <= met.size(); ++level) {
      bias += met[level - 1] - each;
      for (const Chances& operand : own.operands)
        squares += bias * bias * (operand[level - 1] - (level < met.size() ? operand[level] : 0));
    }
  }
  return squares;
}

/// A cost, without the rounding errors that would decide a tie, and then the constant.
std::pair<i64, u32> ranked(double cost, u32 mask) {
  return {std::llround(std::min(cost, 0x1p30) * 0x1p30), mask};
}

}  // namespace

i64 least_biased_xor(const Source& own, const Source& other, Coding coding, Partner partner) {
  const i64 cycles = std::min(own.length, i64{1} << searched_bits);
  const Side first = side_of(own, cycles, {4, 8, 12}, coding, true);
  // Under bipolar coding a zero has ones too, and most inputs are zeros.
  const std::vector<int> small{4, coding == Coding::Bipolar ? 128 : 8, 16};
  const Side second =
      side_of(other, cycles, partner == Partner::any ? std::vector{1} : small, coding, false);
  const std::vector<double> overall = overall_biases(first, second);
  std::vector<std::pair<i64, u32>> masks(overall.size());
  for (u32 mask = 0; mask < overall.size(); ++mask) masks[mask] = ranked(overall[mask], mask);
  const i64 kept = std::min(shortlisted, std::ssize(masks));
  std::ranges::partial_sort(masks, masks.begin() + kept);
  masks.resize(kept);
  for (auto& each : masks) {
    Heartbeat::checkpoint();
    const u32 mask = each.second;
    each = ranked(overall_weight * overall[mask] + bias_by_level(first, mask, second, 0) +
                      bias_by_level(second, 0, first, mask),
                  mask);
  }
  return i64{std::ranges::min(masks).second} << std::max(own.bits - searched_bits, 0);
}

}  // namespace bitspike::detail
