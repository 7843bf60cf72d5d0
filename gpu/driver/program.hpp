#pragma once

#include <initializer_list>
#include <map>
#include <string>
#include <string_view>

#include "bitspike/gpu/driver/hardware.hpp"
#include "bitspike/gpu/driver/program_cache.hpp"

namespace bitspike::detail::gpu {

/// The text of each kernel file and header, by its path.
const std::map<std::string_view, std::string_view>& embedded_files();

/// The named kernel files, one after another, with each file that they include put in once.
std::string embedded_source(std::initializer_list<std::string_view> names);

/// Throws `DeviceError`, with the compiler's log, if it does not build.
std::unique_ptr<Program> build_program(Driver& driver, const Hardware& hardware,
                                       const Recipe& recipe, const ProgramCache& cache);

}  // namespace bitspike::detail::gpu
