#include "bitspike/engine/run/result.hpp"

#include <algorithm>
#include <cmath>

#include "bitspike/core/float_mode.hpp"

namespace bitspike {

using namespace detail;

namespace {

bool ranks_below(double a, double b) { return a < b || (std::isnan(a) && !std::isnan(b)); }

/// `judge(row, totals)` of each sample's outputs, summed over its steps. A silenced one's are NaN.
template <class Judge>
Tensor<i64> judged(const Tensor<float>& outputs, bool has_steps, const std::vector<i64>& silenced,
                   const Judge& judge) {
  const StandardFloatMode mode;
  const Shape& shape = outputs.shape();
  const i64 steps = has_steps ? shape[1] : 1;
  std::vector<double> totals(element_count({shape.begin() + (has_steps ? 2 : 1), shape.end()}));
  std::vector<i64> verdicts(shape[0]);
  const float* output = outputs.data();
  for (i64 row = 0; row < shape[0]; ++row) {
    std::ranges::fill(totals, std::ranges::binary_search(silenced, row) ? std::nan("") : 0);
    for (i64 step = 0; step < steps; ++step) {
      for (double& total : totals) total += *output++;
    }
    verdicts[row] = judge(row, totals);
  }
  return {{shape[0]}, std::move(verdicts)};
}

}  // namespace

Tensor<i64> Result::predictions() const {
  return detail::predictions(device_outputs ? device_outputs->tensor<float>() : outputs, has_steps,
                             silenced);
}

i64 Result::nan_samples() const { return std::ranges::count(predictions(), -1); }

Tensor<i64> detail::predictions(const Tensor<float>& outputs, bool has_steps,
                                const std::vector<i64>& silenced) {
  return judged(outputs, has_steps, silenced, [](i64 /*row*/, const std::vector<double>& totals) {
    return first_maximum(totals);
  });
}

Tensor<i64> detail::label_ranks(const Tensor<float>& outputs, bool has_steps,
                                const std::vector<i64>& silenced, const Tensor<i64>& labels) {
  require_between("the number of labels", labels.size(), outputs.shape()[0], outputs.shape()[0]);
  return judged(
      outputs, has_steps, silenced, [&](i64 row, const std::vector<double>& totals) -> i64 {
        require_between("a label", labels[row], 0, std::ssize(totals) - 1);
        if (first_maximum(totals) < 0) return std::ssize(totals);
        const auto own = totals.begin() + labels[row];
        return std::count_if(totals.begin(), own, [&](double x) { return !ranks_below(x, *own); }) +
               std::count_if(own, totals.end(), [&](double x) { return ranks_below(*own, x); });
      });
}

i64 detail::first_maximum(const std::vector<double>& values) {
  const auto best =
      std::ranges::max_element(values, [](double a, double b) { return ranks_below(a, b); });
  return best == values.end() || std::isnan(*best) ? -1 : best - values.begin();
}

}  // namespace bitspike
