// What a network under a design lowers to: steps on numbered values.
#pragma once

#include <string>
#include <vector>

#include "bitspike/core/fields.hpp"
#include "bitspike/core/steps.hpp"

namespace bitspike::detail {

/// Value 0 is the network's input, and instruction i makes value i + 1.
struct Instruction {
  Step step;
  std::vector<int> operands;
};

/// How the elements of a value reach the host.
enum class Element {
  real,        ///< float32
  level,       ///< int32
  count,       ///< int32 on the device, widened to int64
  wide_count,  ///< int64
  word,        ///< uint64
};

/// A value that can be read out, in the order of its axes.
struct Probe {
  std::string layer, signal;
  int value = 0;
  Element element = Element::real;
  Shape shape;                     ///< of one sample
  std::vector<std::string> axes;   ///< those of `shape`
  std::vector<double> scale = {};  ///< what one unit stands for, overall or for each channel
};

/// A layer that clips its inputs. The one at index i owns the tallies from `tallies * i` on.
struct ClipSite {
  enum Tally { clipped, nan, overflowed, tallies };
  std::string layer;
  i64 inputs;
  bool counts_overflows = false;
};

/// One array of a layer's state, and the value whose instruction advances it.
struct StateSite {
  std::string layer, name;
  int value;
  Shape shape;  ///< of one sequence
};

struct Program {
  i64 input_elements = 0;
  std::vector<Instruction> instructions;
  Probe output;
  std::vector<Probe> signals;       ///< in the order in which they are computed
  std::vector<Probe> layer_inputs;  ///< of the layers with weights, where they are real
  std::vector<ClipSite> clip_sites;
  std::vector<StateSite> state_sites;
  Fields design;                       ///< a group for each layer, with every constant
  std::vector<std::string> summaries;  ///< the same in words, a line for each layer

  /// How many axes of a batch come before those of a sample: (batch) or (batch, steps).
  int batch_axes() const { return state_sites.empty() ? 1 : 2; }
};

}  // namespace bitspike::detail
