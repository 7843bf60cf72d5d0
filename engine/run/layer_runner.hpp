// A network's layers one at a time, with weights and ranges as operands: for training and tuning,
// which change those between calls and put their own work between the layers.
//
// On a GPU a layer is lowered once, and its levels are made there. Within `Backend::in_order_with`,
// operands and inputs that lie there are then never waited for.
#pragma once

#include "bitspike/engine/run/executor.hpp"
#include "bitspike/engine/simulator.hpp"

namespace bitspike::detail {

struct LayerOperands {
  /// Of float32. Both or neither, with any batch norm folded in already. By default the network's.
  std::optional<DeviceArray> weights = {}, bias = {};
  /// One float32, and only with weights; or one for each operand of a product.
  std::optional<DeviceArray> range = {};
  /// Any but 0 gives `Philox` other seeds, and with `redraws_faults` the faults too.
  u32 draw = 0;
  bool redraws_faults = false;
  /// How many samples times steps they will serve. A table of counts does not pay for few.
  i64 rows = 0;
  /// That of `Backend::in_order_with`, if any. What one stream has made serves no other.
  std::optional<std::uintptr_t> stream = {};
};

/// One layer as steps, with the kernels of those that are not open.
struct LoweredLayer {
  LoweredLayer(Program program, const Device& device, const std::vector<std::string>& signals);

  Executor executor;
  Plan plan;
  /// Of an open layer that has levels: its `LevelWeights`, and the range that it was lowered with.
  std::unique_ptr<Kernel> level_weights;
  Buffer range;
};

/// One layer with its operands on the device.
class BoundLayer {
 public:
  using Arrays = std::map<std::string, DeviceArray>;
  struct Outcome {
    /// Each as (samples, any steps, ...), with images channels-last.
    Arrays signals;
    State state;
  };

  /// Takes the `operands` only if the layer is open.
  BoundLayer(std::shared_ptr<const LoweredLayer> lowered, const LayerOperands& operands);

  /// Of an open layer, it lacks all that follows from the operands.
  const ResolvedLayer& resolved() const { return lowered_->executor.program().layers[0]; }
  /// The "levels" of its weights, their "scales" and its input "range", if it has levels.
  const Arrays& made() const { return made_; }

  /// `inputs` are reals, (samples, steps if the network has state, elements): the sum of the edges
  /// with an image channels-last, or for a join each edge in turn, in row-major order.
  ///
  /// The signals lie where the inputs do. On a GPU no NaN is refused: it is counted in "tallies",
  /// (clip sites, `ClipSite::tallies`), and one among the operands reaches the output.
  Outcome run(const DeviceArray& inputs, i64 first_sample, const std::optional<State>& state) const;

 private:
  void fill(const LayerOperands& operands);

  std::shared_ptr<const LoweredLayer> lowered_;
  Plan plan_;
  std::vector<std::unique_ptr<Kernel>> filled_;
  Arrays made_;
};

/// Keeps all that a simulator has decided but for the operands: generators, widths, and each
/// layer's place in the network. So a layer has the counts or spikes here that it has there.
class LayerRunner {
 public:
  LayerRunner(Simulator simulator, const Device& device);

  const Device& device() const { return device_; }

  /// Of the `signals`, it will give those that the layer has, and always its real "output".
  std::unique_ptr<BoundLayer> bind(const std::string& layer, const LayerOperands& operands,
                                   const std::vector<std::string>& signals) const;

 private:
  /// The node, whether it has an open range, its signals and its stream.
  using Key = std::tuple<int, bool, std::vector<std::string>, std::optional<std::uintptr_t>>;
  struct Kept {
    u32 draw = 0;  ///< 0 if it moved no seed
    bool redraws_faults = false;
    std::shared_ptr<const LoweredLayer> lowered;
  };

  bool opens(const Placement& placement) const;
  std::shared_ptr<const LoweredLayer> lower(Placement placement, const LayerOperands& operands,
                                            const std::vector<std::string>& signals) const;

  Simulator simulator_;
  Device device_;
  std::vector<Placement> placements_;
  mutable std::once_flag knows_device_;
  mutable bool makes_levels_ = false;
  mutable std::mutex mutex_;
  mutable std::map<Key, Kept> kept_;
};

}  // namespace bitspike::detail
