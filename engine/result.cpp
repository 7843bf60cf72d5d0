#include "bitspike/engine/result.hpp"

#include <algorithm>
#include <cmath>
#include <numeric>

#include "bitspike/core/float_mode.hpp"

namespace bitspike {

Tensor<std::int64_t> Result::predictions() const {
  return detail::predictions(outputs, state.has_value());
}

Tensor<std::int64_t> detail::predictions(const Tensor<float>& outputs, bool has_steps) {
  const StandardFloatMode mode;
  const Shape& shape = outputs.shape();
  const std::int64_t steps = has_steps ? shape[1] : 1;
  std::vector<double> totals(element_count({shape.begin() + (has_steps ? 2 : 1), shape.end()}));
  const auto below = [](double a, double b) { return a < b || (std::isnan(a) && !std::isnan(b)); };
  std::vector<std::int64_t> best(shape[0]);
  const float* output = outputs.data();
  for (std::int64_t& winner : best) {
    std::ranges::fill(totals, 0);
    for (std::int64_t step = 0; step < steps; ++step) {
      for (double& total : totals) total += *output++;
    }
    winner = std::max_element(totals.begin(), totals.end(), below) - totals.begin();
  }
  return {{shape[0]}, std::move(best)};
}

std::int64_t detail::count_correct(const Tensor<float>& outputs, bool has_steps,
                                   const Tensor<std::int64_t>& labels) {
  const Tensor<std::int64_t> predicted = predictions(outputs, has_steps);
  return std::inner_product(predicted.begin(), predicted.end(), labels.begin(), std::int64_t{0},
                            std::plus(), std::equal_to());
}

}  // namespace bitspike
