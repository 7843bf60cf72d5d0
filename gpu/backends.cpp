#include "bitspike/gpu/backends.hpp"

namespace bitspike::detail::gpu {

const Survey& survey() {
  static const Survey none{{}, "this build has no OpenCL back end"};
  return none;
}

const Backend& backend(const std::string& name) { fail(name, ": ", survey().why_no_gpu); }

std::vector<const Backend*> tiers(const Listing& /*device*/) { return {}; }

}  // namespace bitspike::detail::gpu
