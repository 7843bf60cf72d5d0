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

Stochastic Stochastic::geo(std::int64_t length, const std::string& accumulation) {
  if (length < 8 || !std::has_single_bit(static_cast<u64>(length))) {
    fail("GEO's length must be a power of two from 8 on, not ", length);
  }
  using Span = Lfsr::GeoSpan;
  const auto [adder, span] =
      choose<std::pair<Adder, Span>>("GEO's accumulation", accumulation,
                                     {{"1d_bin", {adders::Or{.by_column = true}, Span::Column}},
                                      {"2d_bin", {adders::Or{.by_tap = true}, Span::Tap}},
                                      {"full_or", {adders::Or{}, Span::Filter}},
                                      {"full_bin", {adders::Exact{}, Span::Filter}}});
  const Lfsr generators{.bits = std::countr_zero(static_cast<u64>(length)),
                        .with_zero = false,
                        .geo_seeds = true,
                        .sharing = {.skip = 1},
                        .geo_span = span};
  // Only the kernel of its first mode holds a level below the length.
  const Levels levels{Levels::Rounding::Ceil, span != Span::Column, Levels::Scale::None, 7};
  Levels never_negative = levels;
  never_negative.is_signed = false;
  return {.length = length,
          .inputs = generators,
          .weights = generators,
          .adder = adder,
          .input_levels = never_negative,
          .weight_levels = levels};
}

}  // namespace bitspike
