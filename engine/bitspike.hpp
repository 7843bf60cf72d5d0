// The whole C++ API. What is in `bitspike::detail` may change from release to release.
#pragma once

#include "bitspike/bitstream/encode.hpp"
#include "bitspike/core/eigen.hpp"
#include "bitspike/core/threads.hpp"
#include "bitspike/engine/devices.hpp"
#include "bitspike/engine/simulator.hpp"
#include "bitspike/engine/verify.hpp"
#include "bitspike/layers/conv.hpp"
#include "bitspike/layers/dense.hpp"
#include "bitspike/layers/flatten.hpp"
#include "bitspike/layers/pool.hpp"
#include "bitspike/layers/relu.hpp"
#include "bitspike/ops/convolution.hpp"
#include "bitspike/ops/counts.hpp"
#include "bitspike/ops/elementwise.hpp"
#include "bitspike/ops/sequences.hpp"
