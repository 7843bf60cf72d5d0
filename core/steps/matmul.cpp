#include "bitspike/core/steps/matmul.hpp"

#include <algorithm>
#include <functional>
#include <limits>
#include <numeric>

namespace bitspike::detail {

std::optional<Tensor<std::int16_t>> counts_by_levels(const MatMul& step) {
  constexpr i64 most_entries = 24 << 20, entries_for_each_product = 1024;
  const auto& [first, second, shortcuts] = std::get<MatMul::OfStreams>(step.of);
  const i64 levels = first.top() + i64{1}, row = second.top() + i64{2};
  if (!shortcuts || !first.shared() || !second.shared() ||
      first.length > std::numeric_limits<std::int16_t>::max() || levels * row > most_entries ||
      levels * row / entries_for_each_product > step.outputs() * step.depth) {
    return {};
  }
  // A cycle counts for all the pairs of levels that lie above its two numbers.
  std::vector<std::int16_t> counts(levels * row);
  for (i64 cycle = 0; cycle < first.length; ++cycle)
    ++counts[(first.sequence[cycle] + 1) * row + second.sequence[cycle] + 1];
  for (auto line = counts.begin() + row; line != counts.end(); line += row) {
    std::partial_sum(line, line + row, line);
    std::transform(line, line + row, line - row, line, std::plus());
  }
  return Tensor<std::int16_t>({levels, row}, std::move(counts));
}

}  // namespace bitspike::detail
