// The three ways to convolve reals or integers.
#pragma once

#include <span>

#include "bitspike/gpu/launches.hpp"

namespace bitspike::detail::gpu {

/// How conv_tiled.cl divides its work.
struct ConvTiling {
  int rows, filters;                ///< the sums that one work-group makes
  int thread_rows, thread_filters;  ///< and that one of its work-items does
  int depth;                        ///< how many terms of each it takes at a time
  /// Nanoseconds for each term on a Hopper GPU, to choose by: a compute unit takes `wait`, and
  /// `work` more for each of its tiles.
  int wait, work;
};

std::span<const ConvTiling> conv_tilings();
/// All of them, or none where tiles do not gain.
std::span<const ConvTiling> tilings_for(const Target& target, const Convolution& shape);

/// With the best of `tilings` for each batch, or without tiles if none is given. Tiles need an
/// unlimited accumulator, and a single group or else groups of a multiple of four filters.
template <class Conv>
std::unique_ptr<Kernel> prepare_conv(const Target& target, const Conv& step,
                                     std::span<const ConvTiling> tilings);

/// Whether the tier has tensor cores, and byte_conv.cl passes its self-test on them.
bool multiplies_bytes(const Target& target);
/// Whether the numbers fit bytes and 32-bit sums, with channels enough to gain by it.
bool suits_bytes(const IntConv& step);
/// Needs both, and all that tiles need.
std::unique_ptr<Kernel> prepare_byte_conv(const Target& target, const IntConv& step);

}  // namespace bitspike::detail::gpu
