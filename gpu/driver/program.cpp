#include "bitspike/gpu/driver/program.hpp"

#include <map>

#include "bitspike/core/error.hpp"

namespace bitspike::detail::gpu {
namespace {

std::string binary_of(cl_program program) {
  std::size_t size = 0;
  check(cl().GetProgramInfo(program, CL_PROGRAM_BINARY_SIZES, sizeof size, &size, nullptr),
        "measure a program");
  std::string binary(size, '\0');
  char* bytes = binary.data();
  check(cl().GetProgramInfo(program, CL_PROGRAM_BINARIES, sizeof bytes, &bytes, nullptr),
        "read a program");
  return binary;
}

struct Builder {
  cl_context context;
  cl_device_id device;
  std::string options;

  Owned<cl_program> from_source(const std::string& source) const {
    const char* characters = source.c_str();
    return create("take a source", cl().CreateProgramWithSource, context, 1, &characters, nullptr);
  }

  Owned<cl_program> from_binary(const std::string& binary) const {
    const auto* bytes = reinterpret_cast<const unsigned char*>(binary.data());
    const std::size_t size = binary.size();
    return create("take a binary", cl().CreateProgramWithBinary, context, 1, &device, &size, &bytes,
                  nullptr);
  }

  cl_int build(cl_program program) const {
    return cl().BuildProgram(program, 1, &device, options.c_str(), nullptr, nullptr);
  }

  [[noreturn]] void fail_with_log(cl_program program) const {
    const std::string log =
        query_text(cl().GetProgramBuildInfo, program, device, CL_PROGRAM_BUILD_LOG);
    fail<DeviceError>("OpenCL could not build a program: ", log.substr(0, 1000));
  }

  Owned<cl_program> built(Owned<cl_program> program) const {
    const cl_int status = build(program.get());
    if (status == CL_BUILD_PROGRAM_FAILURE || status == CL_INVALID_BINARY)
      fail_with_log(program.get());
    check(status, "build a program");
    return program;
  }

  /// No build option selects sm_90a. NVIDIA's driver fails to assemble such a source for sm_90,
  /// but still hands out the PTX, and takes it back with the target changed.
  std::string ptx_for_sm_90a(const std::string& source) const {
    const Owned<cl_program> program = from_source(source);
    build(program.get());
    std::string ptx = binary_of(program.get());
    constexpr std::string_view target = ".target sm_90";
    const std::size_t at = ptx.find(target);
    if (at == std::string::npos) fail_with_log(program.get());
    const std::size_t end = at + target.size();
    return ptx[end] == 'a' ? ptx : ptx.substr(0, end) + 'a' + ptx.substr(end);
  }
};

}  // namespace

std::string embedded_source(std::initializer_list<std::string_view> names) {
  static const std::map<std::string_view, std::string_view> files{
#include "embedded_files.inc"
  };
  std::string source;
  for (const std::string_view name : names)
    source += text("#line 1 \"", name, "\"\n", files.at(name));
  return source;
}

Owned<cl_program> build_program(cl_context context, const Hardware& hardware, const Recipe& recipe,
                                const ProgramCache& cache) {
  const char* division = hardware.divides_exactly ? "-cl-fp32-correctly-rounded-divide-sqrt " : "";
  const Builder builder{context, hardware.id, text("-cl-std=CL1.2 -w ", division, recipe.options)};
  const std::string key = text(hardware.model, "\n", hardware.driver, "\n", builder.options, "\n",
                               recipe.needs_sm_90a, "\n", recipe.source);
  if (const auto binary = cache.load(key)) {
    try {
      return builder.built(builder.from_binary(*binary));
    } catch (const DeviceError&) {  // NOLINT(bugprone-empty-catch)
      // A driver may refuse what it once wrote. The entry is replaced below.
    }
  }
  Owned<cl_program> program =
      builder.built(recipe.needs_sm_90a ? builder.from_binary(builder.ptx_for_sm_90a(recipe.source))
                                        : builder.from_source(recipe.source));
  if (cache.keeps_programs()) cache.store(key, binary_of(program.get()));
  return program;
}

}  // namespace bitspike::detail::gpu
