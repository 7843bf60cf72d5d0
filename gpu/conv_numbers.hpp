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
  Buffer terms;
  std::string defines;
  bool long_totals = false;
  i64 sample_bytes;  ///< of the result
};

}  // namespace bitspike::detail::gpu
