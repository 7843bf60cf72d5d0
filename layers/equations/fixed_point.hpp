// Exact arithmetic on integers whose units and bounds are known before they run.
// docs/arithmetic.md states the rules.
#pragma once

#include "bitspike/layers/equations/scaled.hpp"
#include "bitspike/layers/equations/typing.hpp"

namespace bitspike::detail {

class FixedPoint {
 public:
  /// `finest` is the exponent of the layer's finest unit.
  FixedPoint(OperationList& list, Rounding rounding, int finest)
      : list_(list), rounding_(rounding), finest_(finest) {}

  /// What follows overflows only where this value is not 0; or anywhere, without one.
  void count_where(std::optional<int> condition) { condition_ = condition; }

  int value_of(const Scaled& number);

  /// For an operation whose operands need one unit: a sum, a difference, a bound or a comparison.
  Scaled aligned(int op, Scaled a, Scaled b);
  Scaled select(const Scaled& condition, Scaled chosen, Scaled otherwise);
  Scaled negative(const Scaled& a) { return aligned(op_subtract, Scaled::exactly(0), a); }
  Scaled product(Scaled a, Scaled b);
  Scaled quotient(Scaled a, Scaled b);
  Scaled whole_quotient(Scaled a, Scaled b);
  Scaled exp(const Scaled& a);
  Scaled log(const Scaled& a);

  /// In steps of 2^`exponent`, if its own are finer.
  Scaled rounded(Scaled a, int exponent, Rounding rounding);
  /// Rounded as far as its scale allows, and then saturated.
  Scaled narrowed(Scaled a, int bits);
  Scaled stored(Scaled a, const VariableFormat& format, Overflow overflow);
  /// Rounded to steps of 2^`exponent`, and the remainder of that, `remainder_places` further down.
  std::pair<Scaled, Scaled> divided(Scaled a, int exponent);

 private:
  /// With the traits of `a`, and so many places, which are more than 0.
  Scaled shifted(int op, Scaled a, int places);
  /// Rounded towards so many bits, as far as its scale allows.
  Scaled coarsened(Scaled a, int bits);
  /// In steps of 2^`exponent`, whether that is finer or not.
  Scaled in_unit(Scaled a, int exponent);
  /// The same, and then in so many bits.
  Scaled fitted(Scaled a, int exponent, int bits, Overflow overflow);
  Scaled held(Scaled a, int bits, Overflow overflow);
  void align(int op, Scaled& a, Scaled& b);
  Scaled result(int op, const Scaled& a, const Scaled& b, Scaled made, int third = Operation::none);
  /// Of factors that are not rounded. Its parts have the origin of the whole.
  Scaled whole_product(Scaled a, Scaled b, const std::optional<Scaled::Origin>& origin);
  /// Its upper and its lower half, which add up to it.
  std::pair<Scaled, Scaled> halves(const Scaled& a);
  void overflow_where(const Scaled& condition);
  /// In steps of 2^-30, with the highest power's coefficient first.
  Scaled polynomial(const Scaled& x, const std::vector<double>& coefficients);

  OperationList& list_;
  Rounding rounding_;
  int finest_;
  std::optional<int> condition_;
};

}  // namespace bitspike::detail
