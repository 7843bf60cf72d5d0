// Makes each step ready for an OpenCL device.
#pragma once

#include "bitspike/gpu/product.hpp"

namespace bitspike::detail::gpu {

std::unique_ptr<Kernel> prepare(const Target& target, const Transpose& step);
std::unique_ptr<Kernel> prepare(const Target& target, const Add& step);
std::unique_ptr<Kernel> prepare(const Target& target, const Relu& step);
std::unique_ptr<Kernel> prepare(const Target& target, const Pool& step);
std::unique_ptr<Kernel> prepare(const Target& target, const RealConv& step);
std::unique_ptr<Kernel> prepare(const Target& target, const ToLevels& step);
std::unique_ptr<Kernel> prepare(const Target& target, const Encode& step);
std::unique_ptr<Kernel> prepare(const Target& target, const CountConv& step);
std::unique_ptr<Kernel> prepare(const Target& target, const StochasticConv& step);
std::unique_ptr<Kernel> prepare(const Target& target, const Rescale& step);

template <class Other>
std::unique_ptr<Kernel> prepare(const Target& /*target*/, const Other& /*step*/) {
  fail<DeviceError>("OpenCL devices have no kernel for this operation");
}

}  // namespace bitspike::detail::gpu
