#pragma once

#include "bitspike/gpu/launches.hpp"
#include "bitspike/gpu/steps/numbers/arguments.h"

namespace bitspike::detail::gpu {

Quantising quantising_of(const Quantise& step);

}  // namespace bitspike::detail::gpu
