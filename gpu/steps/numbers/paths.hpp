// The steps on numbers that have several paths, with the choice left to the caller.
#pragma once

#include <span>

#include "bitspike/gpu/launches.hpp"
#include "bitspike/gpu/steps/numbers/arguments.h"

namespace bitspike::detail::gpu {

/// The arithmetic of a `RealConv` or an `IntConv`, as conv_numbers.cl takes it.
struct ConvNumbers {
  /// Usable on other queues once this one has finished.
  ConvNumbers(DeviceQueue& queue, const RealConv& step);
  ConvNumbers(DeviceQueue& queue, const IntConv& step);

  /// Of a file of kernels that use this arithmetic.
  Recipe recipe(std::string_view file, const std::string& options = {}) const;

  Numbers argument{};
  Buffer per_filter;
  std::string defines;
  bool long_totals = false;
  i64 sample_bytes;  ///< of the result
};

/// In the order of summation, for a kernel that takes `depth` at a time and looks as far ahead.
/// Those past the last lie outside the image.
std::vector<Term> terms_of(const Convolution& shape, i64 depth);

/// Of weight_layouts.cl.
const Function& layout_function(const Target& target, const char* name);

// There are three ways to convolve reals or integers.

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

/// The result is the same for every size of work-group.
std::unique_ptr<Kernel> prepare_sum(const Target& target, const Sum& step, int group_size);

}  // namespace bitspike::detail::gpu
