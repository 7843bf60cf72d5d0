// The exact shortcut for a shared input generator: an input's stream depends on its level alone,
// so its counts against every weight can be looked up, whatever the length.
#pragma once

#include <cstdint>
#include <optional>

#include "bitspike/core/steps/ranks.hpp"
#include "bitspike/core/steps/step.hpp"

namespace bitspike::detail {

/// The shape of the table: (channels, input ranks, taps, group filters rounded up to
/// `filter_multiple`). None if a count may not fit an entry. `ranks` are of the inputs' numbers.
std::optional<Shape> count_table_shape(const StochasticConv& step, const Ranks& ranks,
                                       int filter_multiple);

/// Each entry is sign(w) |stream(level) AND stream(|w|)|. A negative input negates it.
Tensor<std::int16_t> count_table(const StochasticConv& step, const Ranks& ranks,
                                 int filter_multiple);

}  // namespace bitspike::detail
