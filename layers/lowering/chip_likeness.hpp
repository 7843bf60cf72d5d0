// What tells a network that was made for a chip from one whose weights are whole by chance.
#pragma once

#include "bitspike/layers/lowering/chip_layer.hpp"

namespace bitspike::detail {

/// What these neurons have, and the chip's have not.
std::vector<std::string> broken_rules(const ChipTraits& chip, const NeuronModel& model);

/// Whether the weights of a network's layers are all whole, and some too large for that to be
/// chance.
bool look_like_mantissas(const std::vector<const WeightedLayer*>& layers);

/// How a layer's numbers are whole in the integers of its chip.
struct OwnUnit {
  double voltage;
  bool stays;               ///< or else they are whole by chance
  bool is_small = false;    ///< so that the chip's leaks are nothing like Float's
  bool drops_gain = false;  ///< that would make up for a current that leaks at once
};

/// None unless they are whole: as the chip's state has them, or as mantissas, which may still have
/// to be made even. If it `drops_gain`, so has `layer`.
std::optional<OwnUnit> own_unit(ChipLayer& layer, bool has_mantissas);

}  // namespace bitspike::detail
