// The constants of a layer's neurons, laid out for the kernels.
#pragma once

#include "bitspike/cpu/blocks.hpp"
#include "bitspike/cpu/isa.hpp"

namespace bitspike::detail::cpu {

class RealNeurons {
 public:
  using Value = float;
  explicit RealNeurons(const Neurons& step);

  /// The job starts at this block. Returns 0, as none can overflow.
  i64 advance(const Isa& isa, const NeuronStep<float>& job, i64 block) const;

 private:
  Buffer blocks_;
};

class IntNeurons {
 public:
  using Value = i32;
  explicit IntNeurons(const Neurons& step);

  /// The job starts at this block. Returns how many overflowed.
  i64 advance(const Isa& isa, const NeuronStep<i32>& job, i64 block) const;

 private:
  std::vector<IntNeuron> plain_;
  Buffer blocks_;
  NeuronBounds bounds_;
};

/// A `LevelScale` for each neuron.
class NeuronScale {
 public:
  NeuronScale(const LevelScale& scale, i64 neurons);

  /// `sums` and `out` start at the first of these blocks, and do not overlap.
  void apply(const Isa& isa, const i32* sums, Range blocks, i32* out) const;

 private:
  LevelScale plain_;
  Buffer products_;
  i32 bound_ = small_level;
};

}  // namespace bitspike::detail::cpu
