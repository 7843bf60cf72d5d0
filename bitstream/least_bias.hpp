// The XOR constant that takes the bias out of the products of small operands.
#pragma once

#include "bitspike/bitstream/streams.hpp"
#include "bitspike/core/steps/source.hpp"

namespace bitspike::detail {

/// What the other operand's levels are like: mostly small, or each as likely.
enum class Partner { small, any };

/// The constant for the numbers of `own` under which its streams' products with those of `other`
/// have the least bias. Without a shared `other`, it is that of the streams alone.
/// docs/arithmetic.md has the rule.
i64 least_biased_xor(const Source& own, const Source& other, Coding coding,
                     Partner partner = Partner::small);

}  // namespace bitspike::detail
