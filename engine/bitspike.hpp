// The whole C++ API. What is in `bitspike::detail` may change from release to release.
#pragma once

#include "bitspike/bitstream/circuits.hpp"
#include "bitspike/bitstream/encode.hpp"
#include "bitspike/bitstream/events.hpp"
#include "bitspike/bitstream/metrics.hpp"
#include "bitspike/bitstream/spike_coding.hpp"
#include "bitspike/core/eigen.hpp"
#include "bitspike/core/threads.hpp"
#include "bitspike/engine/analysis/learning.hpp"
#include "bitspike/engine/analysis/readout.hpp"
#include "bitspike/engine/analysis/spike_counts.hpp"
#include "bitspike/engine/devices.hpp"
#include "bitspike/engine/files/trace.hpp"
#include "bitspike/engine/files/verify.hpp"
#include "bitspike/engine/simulator.hpp"
#include "bitspike/layers/registry.hpp"
#include "bitspike/ops/ops.hpp"
