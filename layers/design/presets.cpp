// The designs of other simulators.

#include <bit>

#include "bitspike/layers/design/design.hpp"

namespace bitspike {

using namespace detail;

Stochastic Stochastic::ugemm(std::int64_t length, Coding coding, bool streaming,
                             std::optional<std::int64_t> scale) {
  const Levels unscaled{.scale = Levels::Scale::None};
  return {.length = length,
          .inputs = Sobol{1},
          .weights = Sobol{1},
          .streaming = streaming,
          .coding = coding,
          .multiplier = Multiplier::Conditional,
          .adder = adders::Counter{.scale = scale, .bias_input = true},
          .input_levels = unscaled,
          .weight_levels = unscaled,
          .link = streaming ? Link{Link::Kind::Direct} : Link{}};
}

Stochastic Stochastic::geo(std::int64_t length, const std::string& accumulation,
                           std::optional<std::int64_t> z_unit) {
  if (length < 8 || !std::has_single_bit(static_cast<u64>(length))) {
    fail("GEO's length must be a power of two from 8 on, not ", length);
  }
  using Span = Lfsr::GeoSpan;
  struct Mode {
    Adder adder;
    Span span;
    bool reaches_top;  ///< GEO's own kernels hold a level below the length, and PyTorch's do not
    std::optional<i64> input_channels = {}, weight_channels = {};  ///< that have seeds of their own
  };
  const i64 unit = z_unit.value_or(8);
  require_between("GEO's z_unit", unit, 1, max_layer_elements);
  const Mode mode = choose<Mode>(
      "GEO's accumulation", accumulation,
      {{"1d_bin", {adders::Or{.by_column = true}, Span::Column, false}},
       {"2d_bin", {adders::Or{.by_tap = true}, Span::Tap, true}},
       {"z_bin", {adders::Or{.channels = 1}, Span::Filter, false, {}, 1}},
       {"yz_bin",
        {adders::Or{.by_column = true, .channels = unit}, Span::Column, false, unit, unit}},
       {"full_or", {adders::Or{}, Span::Filter, true}},
       {"full_bin", {adders::Exact{}, Span::Filter, true}}});
  if (z_unit && accumulation != "yz_bin")
    fail("GEO's z_unit is for the accumulation 'yz_bin', not '", accumulation, "'");
  const auto generators = [&](std::optional<i64> channels) {
    return Lfsr{.bits = std::countr_zero(static_cast<u64>(length)),
                .with_zero = false,
                .geo_seeds = true,
                .sharing = {.skip = 1},
                .geo_span = mode.span,
                .geo_channels = channels};
  };
  const Levels levels{Levels::Rounding::Ceil, mode.reaches_top, Levels::Scale::None, 7};
  Levels never_negative = levels;
  never_negative.is_signed = false;
  return {.length = length,
          .inputs = generators(mode.input_channels),
          .weights = generators(mode.weight_channels),
          .adder = mode.adder,
          .input_levels = never_negative,
          .weight_levels = levels};
}

}  // namespace bitspike
