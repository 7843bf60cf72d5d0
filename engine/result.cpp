#include "bitspike/engine/result.hpp"

#include <algorithm>
#include <cmath>
#include <numeric>

#include "bitspike/core/float_mode.hpp"

namespace bitspike {

Tensor<std::int64_t> Result::predictions() const { return detail::predictions(outputs); }

Tensor<std::int64_t> detail::predictions(const Tensor<float>& outputs) {
  const StandardFloatMode mode;
  const std::int64_t samples = outputs.shape()[0];
  const std::int64_t classes = element_count(without_leading_axis(outputs.shape()));
  const auto below = [](float a, float b) { return a < b || (std::isnan(a) && !std::isnan(b)); };
  std::vector<std::int64_t> best(samples);
  for (std::int64_t sample = 0; sample < samples; ++sample) {
    const float* row = outputs.data() + sample * classes;
    best[sample] = std::max_element(row, row + classes, below) - row;
  }
  return {{samples}, std::move(best)};
}

std::int64_t detail::count_correct(const Tensor<float>& outputs,
                                   const Tensor<std::int64_t>& labels) {
  const Tensor<std::int64_t> predicted = predictions(outputs);
  return std::inner_product(predicted.begin(), predicted.end(), labels.begin(), std::int64_t{0},
                            std::plus(), std::equal_to());
}

}  // namespace bitspike
