#include "bitspike/core/steps/step.hpp"

#include <algorithm>

namespace bitspike::detail {

Gather::Origin Gather::origin(i64 entry) const {
  if (table[entry] == filled) return {filled, 0};
  const auto start = std::ranges::upper_bound(starts, i64{table[entry]}) - 1;
  return {static_cast<i32>(start - starts.begin()), static_cast<i32>(table[entry] - *start)};
}

std::vector<i64> state_bytes(const Step& step) {
  return std::visit(
      [](const auto& which) -> std::vector<i64> {
        if constexpr (requires { which.state_bytes(); }) return which.state_bytes();
        return {};
      },
      step);
}

i64 output_bytes(const Step& step) {
  return std::visit([](const auto& which) { return which.output_bytes(); }, step);
}

}  // namespace bitspike::detail
