#include "bitspike/bitstream/least_bias.hpp"

#include <algorithm>
#include <numeric>

#include "bitspike/core/threads.hpp"

namespace bitspike::detail {
namespace {

/// Past this, the bias of any constant is too small to matter, and the search would take seconds.
constexpr int searched_bits = 20;

using Chances = std::vector<double>;

double total(const Chances& values) { return std::accumulate(values.begin(), values.end(), 0.0); }

/// For each number, the mean bit of the operands that exceed u with the chance (1 - u)^steepness.
/// A bipolar bit counts as 1 or -1.
Chances mean_bits(int bits, int steepness, Coding coding) {
  Chances chances(i64{1} << bits);
  const auto size = static_cast<double>(chances.size());
  const bool bipolar = coding == Coding::Bipolar;
  for (std::size_t number = 0; number < chances.size(); ++number) {
    const double above = 1 - (static_cast<double>(number) + 0.5) / size;
    const double base = bipolar ? std::min(2 * above, 1.0) : above;
    double chance = 1;
    for (int factor = 0; factor < steepness; ++factor) chance *= base;
    chances[number] = bipolar ? 2 * chance - 1 : chance;
  }
  return chances;
}

/// Walsh and Hadamard's transform, under which a sum over i of a[i] b[i ^ c] is a product.
void transform(Chances& values) {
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
}

}  // namespace

i64 least_biased_xor(const Source& own, const Source& other, Coding coding) {
  const int bits = std::min(own.bits, searched_bits);
  const int other_bits = std::min(other.bits, searched_bits);
  const i64 cycles = std::min(own.length, i64{1} << searched_bits);
  const i64 size = i64{1} << bits;
  std::vector<Chances> operands;
  for (const int steepness : {2, 4, 8})
    transform(operands.emplace_back(mean_bits(bits, steepness, coding)));

  std::vector<double> costs(size);
  for (const int steepness : {0, 4, 16}) {
    if (steepness > 0 && !other.shared()) break;
    const Chances partner = mean_bits(other_bits, steepness, coding);
    Chances met(size);
    for (i64 cycle = 0; cycle < cycles; ++cycle) {
      const u32 number = other.shared() ? other.sequence[cycle] >> (other.bits - other_bits) : 0;
      met[own.sequence[cycle] >> (own.bits - bits)] += partner[number];
    }
    transform(met);
    for (const Chances& operand : operands) {
      Chances counts(size);
      std::ranges::transform(met, operand, counts.begin(), std::multiplies());
      transform(counts);
      const double exact = static_cast<double>(cycles) * operand[0] * total(partner) /
                           static_cast<double>(partner.size());
      for (i64 mask = 0; mask < size; ++mask) {
        const double bias = counts[mask] / exact - 1;
        costs[mask] += bias * bias;
      }
    }
  }
  // Constants that tie differ by rounding.
  const double least = std::ranges::min(costs) * (1 + 1e-6) + 1e-24;
  const auto best = std::ranges::find_if(costs, [&](double cost) { return cost <= least; });
  return (best - costs.begin()) << (own.bits - bits);
}

}  // namespace bitspike::detail
