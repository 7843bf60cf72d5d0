// What adds up the products of a neuron. Each rail of its output has an adder of its own. The
// products stand in the order of kernel columns, kernel rows and channels, the last fastest.
#pragma once

#include "bitspike/bitstream/generators.hpp"

namespace bitspike {
namespace adders {

/// Counts every one. A counter of `bits` bits (1 to 30) stops at its largest value.
struct Exact {
  std::optional<std::int64_t> bits = {};
};

/// ORs each `group` of products, or with `by_column` each kernel column, and counts the results.
/// By default there is one group. Under OR-n, a group puts out its count of ones in each cycle, but
/// at most `n` (1 to 16).
struct Or {
  std::optional<std::int64_t> group = {};
  bool by_column = false;
  std::int64_t n = 1;
};

/// Passes product floor(r[t] * products / 2^bits) in cycle t. All neurons share `select`.
struct Mux {
  Generator select = Sobol{3, 24};
};

/// An approximate parallel counter: pairs of products go through AND and OR in turn, and count
/// twice.
struct Apc {};

/// Adds each cycle's count to an accumulator that is held within +-2^(depth - 2), and puts out a
/// one for each `scale` of it: by default, the number of its inputs.
struct Counter {
  std::optional<std::int64_t> scale = {};
  std::int64_t depth = 12;
  bool bias_input = false;  ///< whether a bias is one more stream, and not added afterwards
};

}  // namespace adders

using Adder = std::variant<adders::Exact, adders::Or, adders::Mux, adders::Apc, adders::Counter>;

namespace detail {

void validate(const Adder& adder);

bool counts_exactly(const Adder& adder);
/// Whether its result is far from proportional to the weights, or can be.
bool saturates(const Adder& adder);
/// Whether it puts products through gates together, and so adds only those that are uncorrelated.
bool needs_independent_products(const Adder& adder);

/// Puts its kind under "adder", and any options in the group "adder_options".
void add_fields(const Adder& adder, Fields& design);
Adder adder_from(const Fields& design);
std::string describe(const Adder& adder);

}  // namespace detail
}  // namespace bitspike
