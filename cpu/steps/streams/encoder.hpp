#pragma once

#include "bitspike/cpu/blocks.hpp"
#include "bitspike/cpu/isa.hpp"

namespace bitspike::detail::cpu {

/// Where in a run a stream is. Only Philox depends on it.
struct Moment {
  i64 sample = 0, step = 0;
};

inline Moment moment_of(const Batch& batch, i64 row) {
  return {batch.sample_of(row), batch.step_of(row)};
}

/// For `Isa::compare`, of a shared sequence that repeats for so many words.
std::vector<u64> inverted_planes(const Source& source, i64 words);

/// Clears the bits past the length in the last of each stream's words.
void clear_tails(u64* words, i64 streams, i64 words_each, i64 length);

/// Turns levels into the streams of one source, in the quickest way that it allows.
class Encoder {
 public:
  Encoder(const Isa& isa, const Source& source);

  /// Writes the given words of `count` streams, one stream after another.
  void encode(const u32* levels, const u32* stream_numbers, i64 count, Moment moment, Range words,
              u64* out) const;

  /// Inverts the cycles in these words of one stream.
  void complement(Range words, u64* stream) const;

  double stream_seconds() const;

 private:
  const Isa& isa_;
  Source source_;
  /// For a shared generator: its bit planes, and the stream of every level if that is little.
  std::vector<u64> planes_;
  Buffer by_level_;
};

/// Turns levels into whole streams, each from a start and a rotation of its own. See `Generate`.
class WindowEncoder {
 public:
  /// No start is after `last_start`. About so many `streams` are to be made.
  WindowEncoder(const Isa& isa, const Source& source, i64 last_start, bool rotates, i64 streams);

  void encode(const u32* levels, const u32* starts, const i32* rotations, i64 count, Moment moment,
              u64* out) const;

  double stream_seconds() const;

 private:
  const Isa& isa_;
  Source source_;
  std::optional<Encoder> plain_;  ///< where there are no windows to cut
  i64 stride_;
  /// The bit planes of the periodic sequence, or if that is little, its stream at every level.
  std::vector<u64> lines_;
  bool by_level_ = false;
};

}  // namespace bitspike::detail::cpu
