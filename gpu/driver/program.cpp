#include "bitspike/gpu/driver/program.hpp"

#include <algorithm>
#include <map>
#include <set>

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

const std::map<std::string_view, std::string_view>& embedded_files() {
  static const std::map<std::string_view, std::string_view> files{
#include "embedded_files.inc"
  };
  return files;
}

/// A driver's compiler could only include files from a disk.
void append_file(std::string& source, std::string_view path, std::set<std::string_view>& included) {
  if (!included.insert(path).second) return;
  const auto resume_at = [&](int number) { source += text("#line ", number, " \"", path, "\"\n"); };
  resume_at(1);
  std::string_view rest = embedded_files().at(path);
  for (int number = 1; !rest.empty(); ++number) {
    const std::string_view line = rest.substr(0, rest.find('\n'));
    rest.remove_prefix(std::min(line.size() + 1, rest.size()));
    constexpr std::string_view directive = "#include \"";
    // A C++ header is only for the host's half of a file.
    if (line.starts_with(directive) && line.find(".hpp") == std::string_view::npos) {
      const std::size_t first = directive.size();
      append_file(source, line.substr(first, line.rfind('"') - first), included);
      resume_at(number + 1);
    } else {
      source.append(line.starts_with("#pragma once") ? "" : line) += '\n';
    }
  }
}

}  // namespace

std::string embedded_source(std::initializer_list<std::string_view> names) {
  std::string source;
  std::set<std::string_view> included;
  for (const std::string_view name : names) {
    const auto is_named = [end = text("/", name)](const auto& file) {
      return file.first.ends_with(end);
    };
    const auto file = std::ranges::find_if(embedded_files(), is_named);
    append_file(source, file == embedded_files().end() ? name : file->first, included);
  }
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
