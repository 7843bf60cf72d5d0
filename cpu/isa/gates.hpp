// The part of an `Isa` for the steps of core/steps/streams.hpp.
#pragma once

#include "bitspike/core/steps/step.hpp"

namespace bitspike::detail::cpu {

struct Streaming;

/// Where each stream lies in the planes of a periodic sequence.
struct Windows {
  const u64* planes;  ///< as for `Isa::compare`
  i64 stride;
  const u32* starts;
  const i32* rotations;
};

/// The product takes streams a span at a time: the cycles that a lane holds.
inline constexpr int span_cycles = 32, gate_rows = 8;

/// The conditional multiplier holds a weight as lines: one for each bit of the stream, with a bit
/// for each filter of the panel, in whole bytes. A panel is (runs, steps, `run_lines`), and runs
/// overlap so that the lines of half a span always lie in one.
inline constexpr int run_lines = 64, run_advance = run_lines - span_cycles / 2;

/// One span of an input of the conditional multiplier.
struct Deposit {
  u32 ones;
  u32 used;       ///< the ones of this span and all before it
  u32 halves[2];  ///< the first line for each half of the span
  /// For each cycle, which of the 16 + 16 lines it takes. The top bit is set for none.
  std::uint8_t lines[span_cycles];
};

/// The bits of a weight that a whole input lets through: all spans before `span`, and `mask` of it.
struct Prefix {
  u32 span, mask;
};

/// A `LevelCircuit`, and room for a tile's rows of each wire, with the two constants filled in.
struct TreeCircuit {
  int inputs, input_bits;
  i64 products;
  i32 idle;
  const LevelCircuit::Mux* gates;
  i64 gate_count;
  const i32* outputs;
  int output_count;
  void* wires;
};

/// Some spans of some rows times one panel, which is (spans, steps, lanes). Step k of row r reads
/// `image[rows[r] + steps[k]]`, and its next span is `image_stride` further.
struct GateTile {
  const u32* image;
  i64 image_stride;
  const i64* rows;
  i64 row_count;
  const i64* steps;
  i64 step_count;
  i64 term_steps;     ///< how many steps make a group, which under OR is one term
  i64 product_steps;  ///< the rails
  i64 group_terms;    ///< the n of OR-n
  bool conditional;   ///< the image then holds a `Deposit` for each step
  bool pairs;
  const TreeCircuit* tree = nullptr;  ///< its last level, which the others lie before
  const u32* panel = nullptr;
  i64 first_span = 0, spans = 0;
  i32* sums = nullptr;  ///< a vector for each row
};

/// As many as a tile has rows of the widest vector.
inline constexpr int most_senders = 16 * gate_rows;
using SpanCounts = i32[span_cycles][most_senders];

/// The counts of a span, with the `in_rails` of each sender side by side.
struct SentSpan {
  static SentSpan of(const SpanCounts& counts, i64 senders, i64 span, i64 length) {
    const i64 first = span * span_cycles, left = length - first;
    return {counts, senders, first, static_cast<int>(left < span_cycles ? left : span_cycles)};
  }

  const SpanCounts& counts;
  i64 senders, first_cycle;
  int cycles;
};

/// Some senders of a `Sending`, and what they made of the latest span.
struct alignas(64) Senders {
  Sender rule;
  const i32* table;
  SenderScale scales[most_senders] = {};
  /// The same as `Products`, for counts up to `exact` in magnitude.
  alignas(64) double factors[most_senders] = {}, addends[most_senders] = {};
  i32 exact[most_senders] = {};
  i32 offsets[most_senders] = {}, held[most_senders] = {};
  u32 ones[most_senders] = {}, minus_ones[most_senders] = {};
};

/// What follows the count of each cycle.
struct CycleAdder {
  i64 length;
  i32 scale, bound;          ///< of the counter-adder. Without one, `scale` is 0
  const u32* bias;           ///< a vector for each span, or null
  const i32* offsets;        ///< for each row
  i32 *doubled, *saturated;  ///< as the sums
  /// Unless null, is given each cycle's results for the tile that starts at `row`: (rows, lanes).
  void (*take)(void* taker, i64 row, i64 span, const SpanCounts& results);
  void* taker;
};

struct GateKernels {
  void (*compare_windows)(const Streaming& job, const Windows& windows);
  /// The planes are ready streams, one for each level. There are no rotations.
  void (*cut_windows)(const Streaming& job, const Windows& windows);
  /// Returns how many results had a count that was held.
  i64 (*combine_rails)(const CombineRails& step, const i32* in, const i32* offsets, i64 pixels,
                       i32* out);
  void (*logic)(u32 table, const u64* const operands[3], u64* out, i64 words);

  void (*count_streams)(const u64* words, i64 streams, i64 words_each, u32* ones);
  void (*add_terms)(const GateTile& tile);  ///< not for the conditional multiplier
  void (*add_cycles)(const GateTile& tile, const CycleAdder& adder);
  /// The image holds a `Prefix` for each step, and `before` the ones before each span of the panel.
  void (*add_prefixes)(const GateTile& tile, const u32* before);

  /// Adds `weight` for each one in a span of each of so many streams.
  void (*add_span)(const u32* spans, i32 weight, i64 streams, SpanCounts& counts);
  i64 (*send)(const SentSpan& span, Senders& senders);  ///< returns the cycles that overflowed
};

}  // namespace bitspike::detail::cpu
