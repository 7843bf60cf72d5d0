#include "bitspike/layers/equations/origin.hpp"

namespace bitspike::detail {
namespace {

using Origin = std::optional<Scaled::Origin>;

constexpr int no_grain = -10'000, largest_octave = 10'000;
/// Between a size and its scale: as a rule, and at least.
constexpr int usual_precision = 22, least_precision = 12;

Origin finer(const Origin& a, const Origin& b) {
  if (!a || !b) return a ? a : b;
  return {
      {std::min(a->finest, b->finest), std::min(a->scale, b->scale), std::min(a->grain, b->grain)}};
}

bool has_size(const Scaled& a) { return a.origin && a.origin->size; }

struct SizeAndScale {
  int size, scale;
};

/// What has no size counts by its scale, and a constant by its magnitude.
SizeAndScale size_and_scale(const Scaled& a) {
  if (a.origin) return {a.origin->size.value_or(a.origin->scale - usual_exponent), a.origin->scale};
  const int octave = a.exponent + octave_above(a.magnitude());
  return {octave, octave - usual_precision};
}

Origin with_size(Origin origin, int size, int scale) {
  size = std::clamp(size, -largest_octave, largest_octave);
  origin.value().size = size;
  origin.value().scale =
      std::clamp(scale, -largest_octave - usual_precision, size - least_precision);
  return origin;
}

Origin with_larger_size(const Scaled& a, const Scaled& b) {
  const SizeAndScale x = size_and_scale(a), y = size_and_scale(b);
  return with_size(finer(a.origin, b.origin), std::max(x.size, y.size), std::max(x.scale, y.scale));
}

}  // namespace

Origin origin_of_choice(const Scaled& a, const Scaled& b) {
  // A constant may stand for infinity here.
  const bool is_sized = a.origin && b.origin && (has_size(a) || has_size(b));
  return is_sized ? with_larger_size(a, b) : finer(a.origin, b.origin);
}

Origin origin_of_sum(const Scaled& a, const Scaled& b) {
  const bool is_sized = (has_size(a) || has_size(b)) && a.magnitude() > 0 && b.magnitude() > 0;
  return is_sized ? with_larger_size(a, b) : origin_of_choice(a, b);
}

Origin origin_of_product(const Scaled& a, const Scaled& b, int finest) {
  Origin origin = finer(a.origin, b.origin);
  if (!origin) return origin;
  const SizeAndScale x = size_and_scale(a), y = size_and_scale(b);
  if (a.origin && b.origin) {
    origin->grain = std::max(a.origin->grain + b.origin->grain, no_grain);
  } else {
    const int octave = a.origin ? y.size : x.size;
    origin->grain += std::min(octave, 0);
    origin->scale = std::clamp(origin->scale + octave, std::min(origin->scale, finest),
                               std::max(origin->scale, usual_exponent));
  }
  if (!has_size(a) && !has_size(b)) return origin;
  return with_size(origin, x.size + y.size, x.scale + y.scale + usual_precision);
}

Origin origin_of_quotient(const Scaled& a, const Scaled& b) {
  const Origin origin = finer(a.origin, b.origin);
  if (!has_size(a) && !has_size(b)) return origin;
  const int size = size_and_scale(a).size - size_and_scale(b).size;
  return with_size(origin, size, size - usual_precision);
}

}  // namespace bitspike::detail
