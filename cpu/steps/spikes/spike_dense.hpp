// A dense layer that adds the weights of the inputs that fired.
#pragma once

#include "bitspike/cpu/blocks.hpp"
#include "bitspike/cpu/isa.hpp"

namespace bitspike::detail::cpu {

/// The weights are packed into panels of some outputs, with a line for each input. A slab is a
/// panel's lines for some inputs. It stays in the cache while all rows of a block add from it.
class Synapses final : public Kernel {
 public:
  Synapses(const Isa& isa, const SpikeDense& step);

  Buffer run(Queue& queue, const Batch& batch) const override;
  /// From rows of packed spikes to rows of sums.
  void add(const u64* spikes, i64 rows, void* sums) const;

  /// For one row, if a tenth of the inputs fire.
  Cost cost() const override;

 private:
  template <class Stored, class T>
  void pack(const Tensor<T>& weights);
  i64 slab_inputs(i64 rows, i64 events) const;
  void add_block(const u64* spikes, i64 rows, Range panels, u32* out) const;

  const Isa& isa_;
  i64 inputs_, outputs_;
  SynapseKernel kernel_ = {};
  /// A layer with few outputs has lines that are shorter than the kernel reads.
  i64 line_bytes_ = 0, panel_count_ = 0;
  bool in_bytes_ = false;
  Buffer panels_;
  std::vector<float> bias_;  ///< for whole panels; empty for levels
};

}  // namespace bitspike::detail::cpu
