// A state as one program holds it.
#pragma once

#include "bitspike/engine/run/state.hpp"
#include "bitspike/layers/lowering/program.hpp"

namespace bitspike::detail {

/// The array before the first step.
AnyTensor initial_rows(const StateSite& site, i64 sequences);
State initial_state(const Program& program, i64 sequences, i64 step);

/// From the consecutive pieces that the chunks of a run left.
State final_state(const Program& program, const State::ByLayer<std::vector<DeviceArray>>& pieces,
                  i64 step);

/// The state in the program's units, checked against it and the inputs. One that the program left
/// is returned as it is, on its device.
State adopted_state(const State& state, const Shape& inputs, const Program& program);

}  // namespace bitspike::detail
