#pragma once

#include <initializer_list>
#include <string>
#include <string_view>
#include <tuple>

#include "bitspike/gpu/driver/hardware.hpp"
#include "bitspike/gpu/driver/program_cache.hpp"

namespace bitspike::detail::gpu {

/// What a program is built from.
struct Recipe {
  std::string source;
  std::string options = {};
  bool needs_sm_90a = false;

  bool operator<(const Recipe& other) const {
    return std::tie(options, needs_sm_90a, source) <
           std::tie(other.options, other.needs_sm_90a, other.source);
  }
};

/// The named kernel files, one after another, with each file that they include put in once.
std::string embedded_source(std::initializer_list<std::string_view> names);

/// Throws `DeviceError`, with the compiler's log, if it does not build.
Owned<cl_program> build_program(cl_context context, const Hardware& hardware, const Recipe& recipe,
                                const ProgramCache& cache);

}  // namespace bitspike::detail::gpu
