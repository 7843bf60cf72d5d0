#include "bitspike/core/steps/ranks.hpp"

#include <bit>
#include <numeric>

namespace bitspike::detail {
namespace {

Ranks ranks_in(const Source& source, bool with_repeats) {
  std::vector<u32> numbers(source.sequence.begin(), source.sequence.end());
  std::ranges::sort(numbers);
  if (!with_repeats) numbers.erase(std::unique(numbers.begin(), numbers.end()), numbers.end());
  const int direct_bits = std::max<int>(16, std::bit_width(numbers.size()) + 1);
  const int shift = std::max(source.bits - direct_bits, 0);
  std::vector<i32> firsts((source.top() >> shift) + 2);
  for (const u32 number : numbers) ++firsts[(number >> shift) + 1];
  const bool each_once = std::ssize(numbers) == source.top() && std::ranges::max(firsts) == 1;
  std::partial_sum(firsts.begin(), firsts.end(), firsts.begin());
  return {std::move(numbers), shift, std::move(firsts), each_once};
}

}  // namespace

Ranks Ranks::of_cycles(const Source& source) { return ranks_in(source, true); }
Ranks Ranks::of_numbers(const Source& source) { return ranks_in(source, false); }

}  // namespace bitspike::detail
