// A network's layers one at a time, with weights and ranges as operands: for training and tuning,
// which change those between calls and put their own work between the layers.
#pragma once

#include "bitspike/engine/run/executor.hpp"
#include "bitspike/engine/simulator.hpp"

namespace bitspike::detail {

struct LayerOperands {
  /// Both or neither, with any batch norm folded in already. By default the network's.
  std::optional<Tensor<float>> weights = {}, bias = {};
  std::optional<float> range = {};
  /// Any but 0 gives `Philox` other seeds, and with `redraws_faults` the faults too.
  u32 draw = 0;
  bool redraws_faults = false;
  /// How many samples times steps they will serve. A table of counts does not pay for few.
  i64 rows = 0;
};

/// One layer with its operands on the device.
class BoundLayer {
 public:
  struct Outcome {
    /// Each as (samples, any steps, ...), with images channels-last.
    std::map<std::string, AnyTensor> signals;
    State state;
  };

  BoundLayer(Program program, const Device& device, const std::vector<std::string>& signals);

  const ResolvedLayer& resolved() const { return executor_.program().layers[0]; }
  /// `inputs` are reals, (samples, steps if the network has state, elements): the sum of the edges
  /// with an image channels-last, or for a join each edge in turn, in row-major order.
  Outcome run(const Tensor<float>& inputs, i64 first_sample,
              const std::optional<State>& state) const;

 private:
  Executor executor_;
  Plan plan_;
};

/// Keeps all that a simulator has decided but for the operands: generators, widths, and each
/// layer's place in the network. So a layer has the counts or spikes here that it has there.
class LayerRunner {
 public:
  explicit LayerRunner(Simulator simulator);

  /// Of the `signals`, it will give those that the layer has, and always its real "output".
  std::unique_ptr<BoundLayer> bind(const std::string& layer, const LayerOperands& operands,
                                   const std::vector<std::string>& signals) const;

 private:
  Simulator simulator_;
  std::vector<Placement> placements_;
};

}  // namespace bitspike::detail
