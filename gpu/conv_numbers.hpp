#pragma once

#include "bitspike/gpu/launches.hpp"

namespace bitspike::detail::gpu {

/// The arithmetic of a `RealConv` or an `IntConv`, as conv_numbers.cl takes it.
struct ConvNumbers {
  /// Usable on other queues once this one has finished.
  ConvNumbers(DeviceQueue& queue, const RealConv& step);
  ConvNumbers(DeviceQueue& queue, const IntConv& step);

  /// Of a file of kernels that use this arithmetic.
  Recipe recipe(std::string_view file, const std::string& options = {}) const;

  /// `Numbers` of conv_numbers.cl.
  struct Argument {
    i32 relu = 0;
    i32 input_zero = 0, output_zero = 0, shift = 0;
    i32 accumulator_bits = 0, wraps = 0, tally = 0;
  };

  Argument argument;
  Buffer per_filter;
  std::string defines;
  bool long_totals = false;
  i64 sample_bytes;  ///< of the result
};

/// `Term` of conv_numbers.cl.
struct alignas(16) Term {
  i32 dy, dx;
  u32 offset;
  u32 unused = 0;
};

/// In the order of summation, for a kernel that takes `depth` at a time and looks as far ahead.
/// Those past the last lie outside the image.
std::vector<Term> terms_of(const Convolution& shape, i64 depth);

}  // namespace bitspike::detail::gpu
