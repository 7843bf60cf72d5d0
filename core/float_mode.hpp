#pragma once

#include <cstdint>

namespace bitspike::detail {

/// While it lives, this thread rounds to nearest, keeps subnormals and traps nothing, whatever
/// another library has set.
class StandardFloatMode {
 public:
  StandardFloatMode();
  ~StandardFloatMode();
  StandardFloatMode(const StandardFloatMode&) = delete;
  StandardFloatMode& operator=(const StandardFloatMode&) = delete;

 private:
  std::uint64_t saved_;
};

}  // namespace bitspike::detail
