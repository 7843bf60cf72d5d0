#include "bitspike/gpu/driver/cuda/compiler.hpp"

#include <array>
#include <cstdlib>
#include <mutex>
#include <sstream>
#include <vector>

#include "bitspike/gpu/driver/loading.hpp"
#include "bitspike/gpu/driver/program.hpp"

namespace bitspike::detail::gpu::cuda {
namespace {

namespace fs = std::filesystem;

constexpr int oldest_release = 12;

std::mutex packages_mutex;
std::vector<fs::path> package_folders;

/// An empty one leaves the search to the system.
std::vector<fs::path> compiler_folders(int release) {
  std::vector<fs::path> folders;
  const std::lock_guard lock(packages_mutex);
  folders.reserve(package_folders.size());
  for (const fs::path& packages : package_folders)
    folders.push_back(packages / (release == 12 ? "cuda_nvrtc" : text("cu", release)) / "lib");
  folders.emplace_back();
  const char* home = std::getenv("CUDA_HOME");
  const fs::path toolkit = home != nullptr && home[0] == '/' ? home : "/usr/local/cuda";
  folders.insert(folders.end(), {toolkit / "lib64", toolkit / "lib"});
  return folders;
}

/// NVRTC opens this library by its bare name, which does not find it in a package.
void open_builtins(const fs::path& folder, int release) {
  std::error_code none;
  for (const fs::path& path : fs::directory_iterator(folder, none)) {
    if (path.filename().string().starts_with(text("libnvrtc-builtins.so.", release, ".")))
      dlopen(path.c_str(), RTLD_NOW | RTLD_LOCAL);
  }
}

void* open_nvrtc(int newest_release) {
  if (newest_release < oldest_release) {
    fail<DeviceError>("its driver is for CUDA ", newest_release, ": install one for CUDA ",
                      oldest_release, " or newer");
  }
  for (int release = newest_release; release >= oldest_release; --release) {
    for (const fs::path& folder : compiler_folders(release)) {
      const fs::path path = folder / text("libnvrtc.so.", release);
      if (void* library = dlopen(path.c_str(), RTLD_NOW | RTLD_LOCAL)) {
        open_builtins(folder, release);
        return library;
      }
    }
  }
  fail<DeviceError>("CUDA's compiler, NVRTC, is not installed: pip install ",
                    newest_release == 12 ? "nvidia-cuda-nvrtc-cu12"
                                         : text("'nvidia-cuda-nvrtc==", newest_release, ".*'"),
                    ", or set CUDA_HOME to a toolkit's folder");
}

constexpr std::array common_options{"--std=c++17", "--device-as-default-execution-space",
                                    "--fmad=false", "--disable-warnings"};

const std::string& dialect() {
  static const std::string source = embedded_source({"cuda.h"});
  return source;
}

/// As lines of the source, since a value may hold commas.
std::string definitions(const Recipe& recipe) {
  std::string lines = text("#define MAX_REGISTERS ", recipe.max_registers, "\n");
  std::istringstream options(recipe.options);
  for (std::string option; options >> option;) {
    const std::size_t equals = option.find('=');
    lines += text("#define ", option.substr(2, equals - 2), " ", option.substr(equals + 1), "\n");
  }
  return lines;
}

}  // namespace

void add_package_folder(const fs::path& folder) {
  const std::lock_guard lock(packages_mutex);
  package_folders.push_back(fs::absolute(folder));
}

struct Compiler::Functions {
  int (*Version)(int*, int*);
  const char* (*GetErrorString)(int);
  int (*CreateProgram)(void**, const char*, const char*, int, const void*, const void*);
  int (*DestroyProgram)(void**);
  int (*CompileProgram)(void*, int, const char* const*);
  int (*GetProgramLogSize)(void*, std::size_t*);
  int (*GetProgramLog)(void*, char*);
  int (*GetCUBINSize)(void*, std::size_t*);
  int (*GetCUBIN)(void*, char*);
};

Compiler::Compiler(int newest_release) {
  void* library = open_nvrtc(newest_release);
  Functions found{};
#define BS_FIND(name) find_function(library, "nvrtc" #name, found.name)
  BS_FIND(Version);
  BS_FIND(GetErrorString);
  BS_FIND(CreateProgram);
  BS_FIND(DestroyProgram);
  BS_FIND(CompileProgram);
  BS_FIND(GetProgramLogSize);
  BS_FIND(GetProgramLog);
  BS_FIND(GetCUBINSize);
  BS_FIND(GetCUBIN);
#undef BS_FIND
  nvrtc_ = std::make_shared<Functions>(found);
}

std::string Compiler::identity() const {
  int major = 0, minor = 0;
  nvrtc_->Version(&major, &minor);
  std::string words = text("NVRTC ", major, ".", minor);
  for (const char* option : common_options) words += text(" ", option);
  return text(words, "\n", dialect());
}

std::string Compiler::compile(const Recipe& recipe, int capability) const {
  const auto require = [&](int status) {
    if (status != 0)
      fail<DeviceError>("CUDA could not build a program: ", nvrtc_->GetErrorString(status));
  };
  const std::string source =
      text("namespace kernels {\n", definitions(recipe), dialect(), recipe.source, "\n}\n");
  void* program = nullptr;
  require(nvrtc_->CreateProgram(&program, source.c_str(), "kernels", 0, nullptr, nullptr));
  const std::unique_ptr<void*, int (*)(void**)> owner(&program, nvrtc_->DestroyProgram);
  const auto product = [&](auto measure, auto read) {
    std::size_t size = 0;
    require(measure(program, &size));
    std::string bytes(size, '\0');
    require(read(program, bytes.data()));
    return bytes;
  };

  const std::string target =
      text("--gpu-architecture=sm_", capability, recipe.needs_sm_90a ? "a" : "");
  std::vector<const char*> options(common_options.begin(), common_options.end());
  options.push_back(target.c_str());
  if (nvrtc_->CompileProgram(program, static_cast<int>(options.size()), options.data()) != 0) {
    std::string log = product(nvrtc_->GetProgramLogSize, nvrtc_->GetProgramLog);
    std::erase(log, '\0');
    // The assembler's remarks come before its error.
    const std::size_t line =
        log.rfind('\n', log.find("error") == std::string::npos ? 0 : log.find("error"));
    fail<DeviceError>("CUDA could not build a program: ", log.substr(line + 1, 1000));
  }
  return product(nvrtc_->GetCUBINSize, nvrtc_->GetCUBIN);
}

}  // namespace bitspike::detail::gpu::cuda
