// Gates and small state machines, applied stream by stream. Shapes broadcast as in NumPy, and
// lengths must be equal. The work and the result are on the device of the first operand that is on
// a GPU, or else on that of the first operand.
#pragma once

#include <vector>

#include "bitspike/bitstream/generators.hpp"
#include "bitspike/bitstream/streams.hpp"

namespace bitspike {

Streams operator&(const Streams& a, const Streams& b);
Streams operator|(const Streams& a, const Streams& b);
Streams operator^(const Streams& a, const Streams& b);
Streams operator~(const Streams& a);

namespace circuits {

/// The product of independent bipolar streams.
Streams xnor(const Streams& a, const Streams& b);
/// `a` in the cycles in which `select` is one, and `b` in the others.
Streams mux(const Streams& select, const Streams& a, const Streams& b);
/// Later by `cycles`, with zeros before it. The length stays.
Streams delay(const Streams& a, std::int64_t cycles = 1);

// What three gates compute on streams that were compared with the same numbers.
inline Streams correlated_min(const Streams& a, const Streams& b) { return a & b; }
inline Streams correlated_max(const Streams& a, const Streams& b) { return a | b; }
inline Streams absolute_difference(const Streams& a, const Streams& b) { return a ^ b; }

/// Half of the ones of both, rounded down, whatever their correlation.
Streams toggle_add(const Streams& a, const Streams& b);
/// CORDIV: a / b, for unipolar streams from the same numbers with a <= b.
Streams divide(const Streams& a, const Streams& b);
/// About tanh(a * states / 2), for a bipolar stream of independent bits. `states` is even.
Streams tanh(const Streams& a, std::int64_t states);
/// max(a, 0) of a bipolar stream. `states` is even.
Streams relu(const Streams& a, std::int64_t states = 256);
/// The larger of two streams, whatever their correlation.
Streams maximum(const Streams& a, const Streams& b, std::int64_t states = 16);

/// Counts each stream, and encodes that share of ones anew.
Streams regenerate(const Streams& a, const Generator& generator);

/// A finite-state machine of up to 65,536 states, which reads one to three streams.
class StateMachine {
 public:
  /// `next_state` has a row for each state and a column for each symbol, to which operand j gives
  /// bit j. `output` has the same shape (a Mealy machine), or one bit for each state (a Moore one).
  StateMachine(const Tensor<std::int64_t>& next_state, const Tensor<std::int64_t>& output,
               std::int64_t first_state = 0);

  /// Each stream has a machine of its own.
  Streams operator()(const std::vector<Streams>& operands) const;

 private:
  detail::Machine step_;
};

}  // namespace circuits
}  // namespace bitspike
