// The steps between layers that pass whole streams to each other. Those are (rows, columns,
// channels, rails, words), and no result has a bit past their length.
#pragma once

#include "bitspike/core/rules/toggles.h"
#include "bitspike/core/steps/sending.hpp"
#include "bitspike/core/steps/source.hpp"
#include "bitspike/core/window.hpp"

namespace bitspike::detail {

/// What a stream's bits count in a cycle: the first rail less any second, or if bipolar -1 or 1.
struct Wires {
  int rails = 1;
  bool bipolar = false;

  bool operator==(const Wires&) const = default;
};

/// One or two operands of one shape -> what is sent of their count under each window. A padded tap
/// counts nothing, and no count reaches 2^30.
struct SumStreams {
  struct Operand {
    Wires wires;
    i32 weight = 1;
  };
  Window window;
  i64 length;
  std::vector<Operand> operands;
  Sending sends;  ///< with one of `in_rails`

  i64 outputs() const { return window.output_pixels() * window.channels; }
  i64 output_bytes() const { return 8 * words_for(length) * outputs() * sends.rule.out_rails; }
};

/// Streams -> the change in the largest running count of each window, on as many rails.
struct MaxStreams {
  Window window;
  i64 length;
  int rails;

  i64 outputs() const { return window.output_pixels() * window.channels; }
  i64 output_bytes() const { return 8 * words_for(length) * outputs() * rails; }
};

/// Streams -> bipolar ones, in which a count of 0 becomes 1, -1, 1 and so on in turn. If it
/// `rectifies`, it first takes the change in the positive part of the running count, which it holds
/// within `deepest_rectifier`.
struct ToggleStreams {
  i64 elements, length;
  Wires wires;
  bool rectifies;

  i64 output_bytes() const { return 8 * words_for(length) * elements; }
};

/// Streams -> the OR, over some taps of each window, of the tap's stream AND its mask. Each rail of
/// a padded tap is `fill`.
struct SelectStreams {
  Window window;
  i64 length;
  int rails;
  Tensor<i32> taps;
  Tensor<u64> masks;  ///< (`taps`, words)
  Tensor<u64> fill;   ///< (words)

  i64 pixel_words() const { return words_for(length) * window.channels * rails; }
  i64 output_bytes() const { return 8 * window.output_pixels() * pixel_words(); }
};

/// Streams -> their int32 counts: over all cycles, or else as (cycles, elements).
struct CountStreams {
  i64 elements, length;
  Wires wires;
  bool per_cycle = false;

  i64 output_bytes() const { return 4 * elements * (per_cycle ? length : 1); }
};

}  // namespace bitspike::detail
