#pragma once

#include "bitspike/gpu/launches.hpp"

namespace bitspike::detail::gpu {

/// The result is the same for every size of work-group.
std::unique_ptr<Kernel> prepare_sum(const Target& target, const Sum& step, int group_size);

}  // namespace bitspike::detail::gpu
