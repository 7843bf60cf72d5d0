// The part of an `Isa` for line_conv.cpp. A line is one vector of the table in line_table.hpp, and
// is named by its offset in bytes within a strip. Line 0 is all zeros.
#pragma once

#include "bitspike/core/steps/step.hpp"

namespace bitspike::detail::cpu {

/// A line has a bit for each lane of so many panels.
inline constexpr int line_panels = 32;
/// Lists of lines are padded with line 0.
inline constexpr int list_multiple = 8;

/// Lists the line of each one in some words of some streams.
struct OnesListing {
  const u64* words;
  i64 streams, words_each, stride;
  u32 first_line, stream_bytes;
};

/// Lists a line for each of some streams in each of some cycles. A stream has a cursor for its
/// zeros and one for its ones.
struct CycleListing {
  const u32* spans;  ///< (pixels, `stride`), as are the cursors
  u32* cursors[2];
  u32 advance[2][2];  ///< of each cursor, after a zero and after a one
  i64 pixels, streams, stride;
  i64 first_cycle, cycles;  ///< within the span
  u32* lists;               ///< (cycles, pixels, padded streams)
};

/// Where a vector of counts goes: `offset` words after the place that the tap reaches.
struct LineTarget {
  i32 tap, offset;
};

/// Counts the ones at each bit of some pixels' lines, and adds the counts to the sums.
struct LineCounting {
  const u32* strip;
  const u32* lists;
  const i64* starts;  ///< of each pixel's list, and the end of the last
  const i32* visited;
  i64 visits;
  const i32* places;  ///< (pixels, taps)
  i64 taps;
  const LineTarget* targets;
  i64 target_count;
  u32* sums;
};

/// A scan is fastest with a multiple of these.
inline constexpr int scanned_cycles = 4;

/// Takes counter-adders through some cycles, and clears the counts.
struct LineScan {
  u32* counts;      ///< (cycles, pixels and a spare one, `words`), of two panels in each vector
  const u32* bias;  ///< (cycles, `bias_stride`), likewise
  i64 cycles, pixels, words, bias_stride;
  const i32* offsets;  ///< for each pixel
  i32 scale, bound;
  i32* state;  ///< (pixels, 3, filters): the ones put out, the accumulators, and their saturation
  /// With 1 the ones are kept as the bits of a span, from `first_bit` on. With 0 they are counted.
  i64 keeps_bits, first_bit;
};

struct LineKernels {
  /// One span, from the vector at `offset` in each panel, or zeros for null. Lines are `stride`
  /// words apart.
  void (*make)(const u32* const panels[line_panels], i64 offset, u32* lines, i64 stride);
  /// Returns the list's end, and may write `list_multiple` numbers past it.
  u32* (*list_ones)(const OnesListing& job, u32* list);
  void (*list_cycles)(const CycleListing& job);
  /// A target takes one panel in 32 bits, or panels p and p + 16 in 16 bits each.
  void (*count[2])(const LineCounting& job);
  void (*scan)(const LineScan& job);
};

}  // namespace bitspike::detail::cpu
