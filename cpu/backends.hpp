#pragma once

#include <string>
#include <vector>

#include "bitspike/core/backend.hpp"

namespace bitspike::detail::cpu {

/// The specification: plain loops, on any processor.
const Backend& scalar_backend();

/// Those that this processor can run, from the scalar one to the fastest.
const std::vector<const Backend*>& backends();

/// Why this processor cannot run the back end of that name. Empty if it can, or there is none.
std::string why_unavailable(const std::string& name);

struct Isa;
/// Null for the scalar back end.
const Isa* isa_of(const Backend& backend);

}  // namespace bitspike::detail::cpu
