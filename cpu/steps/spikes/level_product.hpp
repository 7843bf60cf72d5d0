#pragma once

#include <algorithm>
#include <bit>
#include <cmath>

#include "bitspike/cpu/isa.hpp"

namespace bitspike::detail::cpu {

/// (x * coefficient + addend) / 2^shift, as the doubles of `Products`.
struct LevelProduct {
  i64 coefficient, addend;
  int shift;
  bool floors;

  double factor() const { return std::ldexp(static_cast<double>(coefficient), -shift); }
  double offset() const {
    const double unit = std::ldexp(1.0, -shift);
    // Just under a half less, the nearest whole number is the floor.
    return static_cast<double>(addend) * unit - (floors ? (1 - unit) / 2 : 0);
  }
  /// The magnitude of x up to which they are exact and small: -1 if they are nowhere.
  i64 largest_exact() const {
    constexpr int exact_bits = 51, small_bits = std::countr_zero(u32{small_level});
    const i64 room = (i64{1} << std::min(exact_bits, small_bits + shift)) - std::abs(addend);
    return room < 0 ? -1 : room / std::max<i64>(std::abs(coefficient), 1);
  }
};

}  // namespace bitspike::detail::cpu
