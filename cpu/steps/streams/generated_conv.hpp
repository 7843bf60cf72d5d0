// A `GateConv` whose weights' streams are made from their levels, on any CPU back end.
#pragma once

#include "bitspike/core/backend.hpp"

namespace bitspike::detail::cpu {

/// Keeps the streams if the budget has room, and else makes them in parts.
std::unique_ptr<Kernel> prepare_generated(const Backend& backend, const GateConv& step);

/// Makes them again in each run, about `part_bytes` at a time on each thread.
std::unique_ptr<Kernel> prepare_in_parts(const Backend& backend, const GateConv& step,
                                         i64 part_bytes);

}  // namespace bitspike::detail::cpu
