#include "bitspike/gpu/driver/hardware.hpp"

#include <algorithm>

namespace bitspike::detail::gpu {

std::vector<Hardware> gpus_by_speed(std::vector<Hardware> all) {
  std::erase_if(all, [](const Hardware& one) { return !one.is_gpu; });
  // Two drivers may round one card's clock differently, and CUDA can share PyTorch's memory.
  const auto merit = [](const Hardware& one) { return one.speed * (one.cuda_ordinal ? 1.1 : 1); };
  std::ranges::stable_sort(all, std::greater(), merit);
  return all;
}

}  // namespace bitspike::detail::gpu
