#include "bitspike/engine/run/result.hpp"

#include <algorithm>
#include <cmath>

#include "bitspike/core/float_mode.hpp"

namespace bitspike {

Tensor<std::int64_t> Result::predictions() const {
  return detail::predictions(device_outputs ? device_outputs->tensor<float>() : outputs, has_steps);
}

std::int64_t Result::nan_samples() const { return std::ranges::count(predictions(), -1); }

Tensor<std::int64_t> detail::predictions(const Tensor<float>& outputs, bool has_steps) {
  const StandardFloatMode mode;
  const Shape& shape = outputs.shape();
  const std::int64_t steps = has_steps ? shape[1] : 1;
  std::vector<double> totals(element_count({shape.begin() + (has_steps ? 2 : 1), shape.end()}));
  std::vector<std::int64_t> best(shape[0]);
  const float* output = outputs.data();
  for (std::int64_t& winner : best) {
    std::ranges::fill(totals, 0);
    for (std::int64_t step = 0; step < steps; ++step) {
      for (double& total : totals) total += *output++;
    }
    winner = first_maximum(totals);
  }
  return {{shape[0]}, std::move(best)};
}

std::int64_t detail::first_maximum(const std::vector<double>& values) {
  const auto below = [](double a, double b) { return a < b || (std::isnan(a) && !std::isnan(b)); };
  const auto best = std::ranges::max_element(values, below);
  return best == values.end() || std::isnan(*best) ? -1 : best - values.begin();
}

}  // namespace bitspike
