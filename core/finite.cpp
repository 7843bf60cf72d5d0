#include "bitspike/core/finite.hpp"

#include <algorithm>
#include <atomic>
#include <span>

#include "bitspike/core/host_memory.hpp"
#include "bitspike/core/rules/weights.h"
#include "bitspike/core/threads.hpp"

namespace bitspike::detail {

void require_finite(const char* what, const Tensor<float>& values) {
  std::atomic<bool> is_finite = true;
  parallel_ranges(values.size(), 2e-10, [&](Range some) {
    i32 all = 1;
    for (const float value : std::span(values.data() + some.first, some.count))
      all &= is_finite_magnitude(magnitude_bits(value));
    if (all == 0) is_finite = false;
  });
  if (is_finite) return;
  const float* wrong = std::ranges::find_if_not(values, [](float x) { return std::isfinite(x); });
  fail(what, " must be finite, but the value at ",
       shape_text(position_of(wrong - values.begin(), values.shape())), " is ",
       std::isnan(*wrong) ? "NaN" : "infinite");
}

Tensor<float> finite_copy(const char* what, const Tensor<float>& values) {
  require_finite(what, values);
  const Buffer copy = allocate_host(4 * values.size());
  parallel_ranges(values.size(), 5e-10, [&](Range some) {
    std::copy_n(values.data() + some.first, some.count, elements<float>(copy) + some.first);
  });
  return Tensor<float>::sharing(values.shape(), copy.handle);
}

}  // namespace bitspike::detail
