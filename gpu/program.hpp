#pragma once

#include <initializer_list>
#include <string>
#include <string_view>

#include "bitspike/gpu/hardware.hpp"
#include "bitspike/gpu/program_cache.hpp"

namespace bitspike::detail::gpu {

/// What a program is built from.
struct Recipe {
  std::string source;
  std::string options = {};
  bool needs_sm_90a = false;

  auto operator<=>(const Recipe&) const = default;
};

/// The named files of gpu/kernels and core/rules, one after another.
std::string embedded_source(std::initializer_list<std::string_view> names);

/// Throws `DeviceError`, with the compiler's log, if it does not build.
Owned<cl_program> build_program(cl_context context, const Hardware& hardware, const Recipe& recipe,
                                const ProgramCache& cache);

}  // namespace bitspike::detail::gpu
