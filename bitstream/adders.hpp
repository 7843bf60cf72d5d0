// What adds up the products of a neuron. Each rail of its output has an adder of its own. The
// products stand in the order of kernel columns, kernel rows and channels, the last fastest.
#pragma once

#include "bitspike/bitstream/generators.hpp"
#include "bitspike/core/steps/adder_tree.hpp"
#include "bitspike/core/window.hpp"

namespace bitspike {
namespace adders {

/// Counts every one. A counter of `bits` bits (1 to 30) stops at its largest value.
struct Exact {
  std::optional<std::int64_t> bits = {};
};

/// ORs each `group` of products, or each kernel column or each tap of the kernel, and counts the
/// results. By default there is one group. Under OR-n, a group puts out its count of ones in each
/// cycle, but at most `n` (1 to 16).
struct Or {
  std::optional<std::int64_t> group = {};
  bool by_column = false;
  std::int64_t n = 1;
  bool by_tap = false;
  /// Each run of so many channels has groups of its own. Not with a `group`.
  std::optional<std::int64_t> channels = {};
};

/// Passes product floor(r[t] * products / 2^bits) in cycle t. All neurons share `select`. With a
/// `group`, so many products have a MUX of their own, and the results are counted.
struct Mux {
  Generator select = Sobol{3, 24};
  std::optional<std::int64_t> group = {};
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

/// A tree of small tables for each group of products, whose results are counted. A level's table
/// has an axis for each neighbouring result of the level before that it reads, or for each product.
struct Tree {
  std::vector<Tensor<std::int64_t>> tables;
  std::int64_t scale = 1;  ///< how many ones of products a result of 1 stands for
};

}  // namespace adders

using Adder = std::variant<adders::Exact, adders::Or, adders::Mux, adders::Apc, adders::Counter,
                           adders::Tree>;

namespace detail {

/// How the groups of an OR adder lie in a filter.
struct OrGroups {
  i64 size;                   ///< the products of a whole one
  bool is_scattered = false;  ///< whether they lose ones, and are no runs of the adder's order
  /// If scattered: so many channels of zeros keep a short group apart from the one after it.
  i64 filler_channels = 0;
};

void validate(const Adder& adder);

/// `weights` is (filters, inputs) or (filters, group channels, kh, kw).
OrGroups groups_of(const adders::Or& adder, const Shape& weights);
OrGroups groups_of(const adders::Or& adder, const Convolution& shape);

/// Refuses tables that do not fit each other.
std::vector<TreeLevel> levels_of(const adders::Tree& tree);

/// The total at which it stops counting, or else the largest int32.
i32 most_ones(const Adder& adder);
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
