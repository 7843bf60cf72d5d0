// What a value has from the variables in it, which says how far it may be rounded where it would
// be too wide. docs/arithmetic.md states the rules.
#pragma once

#include "bitspike/layers/equations/scaled.hpp"

namespace bitspike::detail {

std::optional<Scaled::Origin> origin_of_choice(const Scaled& a, const Scaled& b);
std::optional<Scaled::Origin> origin_of_sum(const Scaled& a, const Scaled& b);
/// Noise, and a choice among constants, count as constants. `finest` is of the layer's units.
std::optional<Scaled::Origin> origin_of_product(const Scaled& a, const Scaled& b, int finest);
std::optional<Scaled::Origin> origin_of_quotient(const Scaled& a, const Scaled& b);

}  // namespace bitspike::detail
