#pragma once

#include "bitspike/bitstream/generators.hpp"

namespace bitspike {

/// How the sums of a stochastic layer become the streams that it passes on.
struct Link {
  enum class Kind {
    Rescaled,     ///< a counter-adder brings each cycle's count and the bias to the next range
    Direct,       ///< the adder's own bits
    Regenerated,  ///< the total is encoded anew
  };
  /// By default `Rescaled`, or `Regenerated` in a network that streams through more than 8 layers.
  std::optional<Kind> kind = {};
  Generator generator = Automatic{};  ///< of `Regenerated`; by default that of the layer's inputs
  std::int64_t delay = 0;             ///< flip-flops in each wire, which start at zero
};

namespace detail {

void validate(const Link& link);
/// Only what differs from the defaults.
Fields to_fields(const Link& link);
Link link_from(const Fields& fields);
std::string describe(const Link& link);

inline bool is_usual(const Link& link) { return !link.kind && link.delay == 0; }

}  // namespace detail
}  // namespace bitspike
