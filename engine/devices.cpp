#include "bitspike/engine/devices.hpp"

#include "bitspike/cpu/backends.hpp"
#include "bitspike/gpu/backends.hpp"
#include "bitspike/gpu/driver/cuda/compiler.hpp"

namespace bitspike {

using namespace detail;

namespace {

struct Search {
  std::vector<Device> usable;
  std::vector<std::string> problems;
};

enum class Wanted { all, fastest_gpu };

Search search_gpus(Wanted wanted) {
  Search search{{}, gpu::survey().problems};
  const bool one = wanted == Wanted::fastest_gpu;
  for (const gpu::Hardware& listing : one ? gpu::survey().gpus : gpu::survey().devices) {
    if (one && !search.usable.empty()) break;
    try {
      search.usable.emplace_back(gpu::backend(listing.name));
    } catch (const ArgumentError& error) {
      search.problems.emplace_back(error.what());
    } catch (const DeviceError& error) {
      search.problems.emplace_back(error.what());
    }
  }
  return search;
}

}  // namespace

std::vector<Device> devices() {
  std::vector<Device> all;
  for (const Backend* backend : cpu::backends()) all.emplace_back(*backend);
  for (const Device& usable : search_gpus(Wanted::all).usable) all.push_back(usable);
  return all;
}

Device device(const std::string& name) {
  if (name == "auto" || name == "gpu") {
    const Search search = search_gpus(Wanted::fastest_gpu);
    if (!search.usable.empty()) return search.usable.front();
    if (name == "gpu") fail("device 'gpu' is not available: ", listed(search.problems));
  }
  if (name == "auto" || name == "cpu") return Device(*cpu::backends().back());
  if (name.starts_with("cuda:") || name.starts_with("opencl:")) return Device(gpu::backend(name));

  std::vector<std::string> known{"auto", "cpu", "gpu"};
  for (const Backend* backend : cpu::backends()) {
    if (backend->name() == name) return Device(*backend);
    known.push_back(backend->name());
  }
  if (const std::string why = cpu::why_unavailable(name); !why.empty()) {
    fail("device '", name, "' is not available: ", why);
  }
  for (const gpu::Hardware& listing : gpu::survey().devices) known.push_back(listing.name);
  fail("there is no device named '", name, "'; choose from ", listed(known));
}

std::vector<std::string> detail::device_problems() { return search_gpus(Wanted::all).problems; }

void detail::add_nvidia_folder(const std::filesystem::path& folder) {
  gpu::cuda::add_package_folder(folder);
}

}  // namespace bitspike
