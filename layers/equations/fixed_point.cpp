#include "bitspike/layers/equations/fixed_point.hpp"

#include <climits>
#include <cmath>
#include <limits>

#include "bitspike/layers/equations/origin.hpp"

namespace bitspike::detail {
namespace {

constexpr int widest_value = 62, widest_product = 64, short_factor = 32;
/// What a wide value keeps below its scale, and a quotient below its least value.
constexpr int guard_bits = 12;

using Origin = std::optional<Scaled::Origin>;

Origin origin_of(int op, const Scaled& a, const Scaled& b) {
  if (op == op_divide) return origin_of_quotient(a, b);
  return op == op_add || op == op_subtract ? origin_of_sum(a, b) : origin_of_choice(a, b);
}

double rounded_by(int op, double number) {
  if (op == op_shift_down) return std::floor(number);
  return op == op_shift_to_zero ? std::trunc(number) : std::rint(number);
}

/// A constant that `other` is held against, moved to where it costs least and decides the same.
Scaled as_bound(int op, const Scaled& bound, const Scaled& other, bool is_first) {
  const bool orders = op == op_less || op == op_less_equal;
  const int exponent = orders ? other.exponent : std::min(bound.exponent, other.exponent);
  const double infinity = std::numeric_limits<double>::infinity();
  const double reach = std::ldexp(2 * other.magnitude() + 2, other.exponent - exponent);
  const double low = op == op_minimum ? -infinity : -reach,
               high = op == op_maximum ? infinity : reach;
  const double sign = is_first == (op == op_less) ? 1 : -1;
  const PerNeuron levels = mapped(bound.levels.value(), [&](double each) {
    return std::clamp(sign * std::floor(std::ldexp(sign * each, bound.exponent - exponent)), low,
                      high);
  });
  const Scaled moved = Scaled{exponent}.with_levels(levels);
  return moved.magnitude() <= 0x1p60 ? moved : bound;
}

}  // namespace

int FixedPoint::value_of(const Scaled& number) {
  if (!number.levels) return number.value;
  return list_.constant(
      *number.levels, [](double each) { return static_cast<i64>(each); }, number.bits());
}

Scaled FixedPoint::result(int op, const Scaled& a, const Scaled& b, Scaled made, int third) {
  const int first = value_of(a), second = value_of(b);
  made.value = list_.add(
      {op, op == op_select ? std::array{third, first, second} : std::array{first, second, third}, 0,
       made.bits()});
  made.origin = origin_of(op, a, b);
  return made;
}

Scaled FixedPoint::shifted(int op, Scaled a, int places) {
  const int up = op == op_shift_up ? places : -places;
  const auto moved = [&](double each) { return rounded_by(op, std::ldexp(each, up)); };
  a.exponent -= up;
  if (a.levels) return a.with_levels(mapped(*a.levels, moved));
  a.low = moved(a.low);
  a.high = moved(a.high);
  if (a.magnitude() == 0) return a.with_levels(0);
  // Of the shifts that are longer than any value, only that downwards leaves anything.
  a.value =
      list_.add({op, {a.value, Operation::none, Operation::none}, std::min(places, 63), a.bits()});
  return a;
}

Scaled FixedPoint::rounded(Scaled a, int exponent, Rounding rounding) {
  if (exponent <= a.exponent) return a;
  const int places = exponent - a.exponent;
  const int op = rounding == Rounding::Nearest ? op_shift_nearest
                 : rounding == Rounding::Floor ? op_shift_down
                                               : op_shift_to_zero;
  return shifted(op, std::move(a), places);
}

Scaled FixedPoint::in_unit(Scaled a, int exponent) {
  const int places = a.exponent - exponent;
  return places > 0 ? shifted(op_shift_up, std::move(a), places)
                    : rounded(std::move(a), exponent, rounding_);
}

Scaled FixedPoint::held(Scaled a, int bits, Overflow overflow) {
  if (a.bits() <= bits) return a;
  const bool wraps = overflow == Overflow::Wrap;
  const int value = value_of(a), where = condition_ ? *condition_ : value_of(Scaled::exactly(1));
  const double half = std::ldexp(0.5, bits);
  a.low = wraps ? -half : std::clamp(a.low, -half, half - 1);
  a.high = wraps ? half - 1 : std::clamp(a.high, -half, half - 1);
  a.levels.reset();
  a.value =
      list_.add({wraps ? op_wrap : op_saturate, {value, where, Operation::none}, bits, a.bits()});
  return a;
}

Scaled FixedPoint::fitted(Scaled a, int exponent, int bits, Overflow overflow) {
  // What would not fit a value once it is shifted does not fit those bits either.
  if (a.magnitude() > 0 && a.exponent > exponent) {
    a.exponent = std::min(a.exponent, exponent + bits);
    a = held(a, widest_value - (a.exponent - exponent), overflow);
  }
  return held(in_unit(std::move(a), exponent), bits, overflow);
}

void FixedPoint::overflow_where(const Scaled& condition) { held(condition, 1, Overflow::Saturate); }

Scaled FixedPoint::coarsened(Scaled a, int bits) {
  const int coarsest =
      a.origin ? a.origin->scale - std::clamp(bits - short_factor, 0, guard_bits) : INT_MAX;
  const int exponent = std::min(a.exponent + a.bits() - bits, coarsest);
  return rounded(std::move(a), exponent, rounding_);
}

Scaled FixedPoint::narrowed(Scaled a, int bits) {
  return held(coarsened(std::move(a), bits), bits, Overflow::Saturate);
}

Scaled FixedPoint::stored(Scaled a, const VariableFormat& format, Overflow overflow) {
  a = fitted(std::move(a), std::ilogb(format.unit), static_cast<int>(format.bits), overflow);
  a.origin = origin_of_unit(a.exponent);
  return a;
}

std::pair<Scaled, Scaled> FixedPoint::divided(Scaled a, int exponent) {
  a = rounded(std::move(a), exponent - remainder_places, rounding_);
  if (a.exponent >= exponent) return {a, Scaled::exactly(0)};
  const Scaled whole = rounded(a, exponent, rounding_);
  const double most = std::ldexp(1, exponent - a.exponent) - 1;
  const Scaled rest = result(op_subtract, a, in_unit(whole, a.exponent), {a.exponent, -most, most});
  return {whole, in_unit(rest, exponent - remainder_places)};
}

void FixedPoint::align(int op, Scaled& a, Scaled& b) {
  if (a.magnitude() == 0) a.exponent = b.exponent;
  if (b.magnitude() == 0) b.exponent = a.exponent;
  const int top = std::max(a.exponent + a.bits(), b.exponent + b.bits());
  const Origin origin = origin_of(op, a, b);
  const int coarsest = (origin ? origin->scale : finest_) - guard_bits;
  const int exponent =
      std::max(std::min(a.exponent, b.exponent), std::min(top - widest_value, coarsest));
  for (Scaled* each : {&a, &b}) {
    const int bits = each->exponent + each->bits() - exponent;
    if (bits > widest_value) {
      *each = rounded(*each, exponent, rounding_);
      each->exponent = std::min(each->exponent, exponent + widest_value - 2);
      *each = held(*each, widest_value - (each->exponent - exponent), Overflow::Saturate);
    }
    *each = in_unit(*each, exponent);
  }
}

Scaled FixedPoint::aligned(int op, Scaled a, Scaled b) {
  if (op != op_add && op != op_subtract) {
    if (a.levels) {
      a = as_bound(op, a, b, true);
    } else if (b.levels) {
      b = as_bound(op, b, a, false);
    }
  }
  align(op, a, b);
  const auto within = [&](double low, double high) {
    return result(op, a, b, {a.exponent, low, high});
  };
  if (op == op_add) return within(a.low + b.low, a.high + b.high);
  if (op == op_subtract) return within(a.low - b.high, a.high - b.low);
  if (op == op_minimum) return within(std::min(a.low, b.low), std::min(a.high, b.high));
  if (op == op_maximum) return within(std::max(a.low, b.low), std::max(a.high, b.high));
  return {0, 0, 1, result(op, a, b, {0, 0, 1}).value};
}

Scaled FixedPoint::select(const Scaled& condition, Scaled chosen, Scaled otherwise) {
  align(op_select, chosen, otherwise);
  return result(
      op_select, chosen, otherwise,
      {chosen.exponent, std::min(chosen.low, otherwise.low), std::max(chosen.high, otherwise.high)},
      value_of(condition));
}

std::pair<Scaled, Scaled> FixedPoint::halves(const Scaled& a) {
  // To the nearest, so that a small number has no upper half to cancel.
  const int places = a.bits() / 2;
  const Scaled upper = shifted(op_shift_nearest, a, places);
  const double half = std::ldexp(0.5, places);
  return {upper, result(op_subtract, a, in_unit(upper, a.exponent), {a.exponent, -half, half})};
}

Scaled FixedPoint::product(Scaled a, Scaled b) {
  if (a.bits() < b.bits()) std::swap(a, b);
  for (const auto& [own, other] : {std::pair(&a, &b), std::pair(&b, &a)}) {
    const int spare = own->bits() - std::max(widest_product - other->bits(), short_factor);
    if (own->origin && spare > 0)
      *own = rounded(*own, std::min(own->exponent + spare, own->origin->grain), rounding_);
  }
  const Origin origin = origin_of_product(a, b, finest_);
  return whole_product(std::move(a), std::move(b), origin);
}

Scaled FixedPoint::whole_product(Scaled a, Scaled b, const Origin& origin) {
  if (a.bits() < b.bits()) std::swap(a, b);
  Scaled made;
  if (a.bits() + b.bits() > widest_product) {
    const auto [upper, lower] = halves(a);
    made = whole_product(upper, b, origin);
    made = aligned(op_add, made, whole_product(lower, b, origin));
  } else {
    const auto [low, high] =
        std::minmax({a.low * b.low, a.low * b.high, a.high * b.low, a.high * b.high});
    const auto is_one = [](const Scaled& each) { return each.low == 1 && each.high == 1; };
    made = is_one(b) ? a : is_one(a) ? b : result(op_multiply, a, b, {0, low, high});
    made.exponent = a.exponent + b.exponent;
  }
  made.origin = origin;
  return made;
}

Scaled FixedPoint::quotient(Scaled a, Scaled b) {
  a = narrowed(a, short_factor + guard_bits + 2);
  // A large divisor, such as that of a sigmoid, only makes the quotient small.
  b = held(coarsened(b, short_factor), widest_value, Overflow::Saturate);
  overflow_where(aligned(op_equal, b, Scaled::exactly(0)));
  a = in_unit(a, a.exponent - std::min(b.bits() + guard_bits, widest_value - a.bits()));
  Scaled made = result(op_divide, a, b, {a.exponent - b.exponent, -a.magnitude(), a.magnitude()});
  if (made.origin) made.origin->grain = made.exponent;
  return made;
}

Scaled FixedPoint::whole_quotient(Scaled a, Scaled b) {
  align(op_less, a, b);
  if (b.low <= 0 && b.high >= 0) overflow_where(aligned(op_equal, b, Scaled::exactly(0)));
  const double least = std::max({b.low, -b.high, 1.0}), most = std::ceil(a.magnitude() / least);
  Scaled made = result(op_divide, a, b, {0, -most, most});
  made.origin = origin_of_unit(0);
  return made;
}

}  // namespace bitspike::detail
