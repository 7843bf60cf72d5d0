#pragma once

#include "bitspike/layers/layer.hpp"
#include "bitspike/layers/neurons/per_neuron.hpp"

namespace bitspike {

/// Each element as it was a whole number of steps before, or zero before the first. Its state is
/// "pending": the latest inputs, oldest first, for as many steps as the longest delay.
class DelayLayer final : public detail::KeepsSpikes<detail::Effect::moves> {
 public:
  explicit DelayLayer(PerNeuron steps);

  static constexpr const char* kind_name = "delay";
  static DelayLayer from(const detail::Fields& fields);

  bool has_state() const override { return true; }
  Shape output_shape(const Shape& input) const override;

  detail::Fields fields() const override;
  /// So that the state needs no reordering.
  detail::AxisOrder layout(const Shape& /*input*/) const override {
    return detail::AxisOrder::row_major;
  }
  detail::Value lower(detail::Lowering& lowering, const detail::Value& input) const override;

 private:
  std::int64_t longest() const;

  PerNeuron steps_;
};

}  // namespace bitspike
