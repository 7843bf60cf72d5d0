#include "bitspike/core/cpu/backends.hpp"

namespace bitspike::detail::cpu {

const std::vector<const Backend*>& backends() {
  static const std::vector<const Backend*> all{&scalar_backend()};
  return all;
}

std::string why_unavailable(const std::string& /*name*/) { return {}; }

}  // namespace bitspike::detail::cpu
