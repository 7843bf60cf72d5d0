#pragma once

#include "bitspike/bitstream/sources.hpp"

namespace bitspike {

/// Seeded faults in a layer's operands: in streams under `Stochastic`, and in two's complement
/// words under `Fixed`. Those of the weights are the same for every sample.
struct Faults {
  double flip = 0;  ///< the chance for each bit
  /// The chance for each wire, which is a whole stream or one bit of a word, to be stuck for good.
  double stuck_at_0 = 0, stuck_at_1 = 0;
  std::int64_t seed = 0;
  bool inputs = true, weights = true;
  /// The weights' levels in memory. Under `Fixed` that is the same as `weights`.
  bool stored_weights = false;
};

namespace detail {

void validate(const Faults& faults);
Fields to_fields(const Faults& faults);
Faults faults_from(const Fields& fields);

/// For `units` streams of `length` cycles, or words of that many bits. `flips` is one of the three
/// uses for flips.
Corrupt make_corrupt(const Faults& faults, Use flips, int node, i64 units, i64 length, bool words);

/// The bits of word `unit` in the first sample, with its faults.
u32 corrupted(const Corrupt& step, i64 unit, u32 word);

}  // namespace detail
}  // namespace bitspike
