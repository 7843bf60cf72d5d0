// The designs of other simulators.

#include <bit>

#include "bitspike/layers/design/design.hpp"

namespace bitspike {

using namespace detail;

Stochastic Stochastic::ugemm(std::int64_t length, Coding coding) {
  const Levels unscaled{.scale = Levels::Scale::None};
  return {.length = length,
          .inputs = Sobol{1},
          .weights = Sobol{1},
          .coding = coding,
          .multiplier = Multiplier::Conditional,
          .adder = adders::Counter{.bias_input = true},
          .input_levels = unscaled,
          .weight_levels = unscaled};
}

Stochastic Stochastic::geo(std::int64_t length) {
  if (length < 8 || !std::has_single_bit(static_cast<u64>(length))) {
    fail("GEO's length must be a power of two from 8 on, not ", length);
  }
  const Lfsr generators{.bits = std::countr_zero(static_cast<u64>(length)),
                        .with_zero = false,
                        .geo_seeds = true,
                        .sharing = {.skip = 1}};
  const Levels levels{Levels::Rounding::Ceil, false, Levels::Scale::None, 7};
  Levels never_negative = levels;
  never_negative.is_signed = false;
  return {.length = length,
          .inputs = generators,
          .weights = generators,
          .adder = adders::Or{.by_column = true},
          .input_levels = never_negative,
          .weight_levels = levels};
}

}  // namespace bitspike
