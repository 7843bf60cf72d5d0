#include "bitspike/cpu/backends.hpp"

#include "bitspike/cpu/host_backend.hpp"
#include "bitspike/cpu/steps.hpp"

#if defined(__x86_64__)
#define BS_ON_X86(isa, supported) ((supported) ? &(isa) : nullptr)
#define BS_ON_ARM(isa) nullptr
#else
#define BS_ON_X86(isa, supported) nullptr
#define BS_ON_ARM(isa) (&(isa))
#endif
#define BS_HAS(feature) (__builtin_cpu_supports(feature) != 0)

namespace bitspike::detail::cpu {
namespace {

class VectorBackend final : public HostBackend {
 public:
  /// `isa` is null if this processor cannot run it.
  VectorBackend(const char* name, const char* needs, const Isa* isa)
      : name_(name), needs_(needs), isa_(isa) {}

  const Isa* isa() const { return isa_; }
  bool available() const { return isa_ != nullptr; }
  std::string name() const override { return name_; }
  std::string description() const override { return needs_; }

 private:
  std::unique_ptr<Kernel> kernel_for(const Step& step) const override {
    return std::visit([&](const auto& which) { return drive_step(*isa_, which); }, step);
  }

  const char *name_, *needs_;
  const Isa* isa_;
};

/// From the slowest to the fastest.
const auto& instruction_sets() {
  static const VectorBackend all[] = {
      {"cpu:avx2", "x86-64 with AVX2, BMI and FMA",
       BS_ON_X86(avx2_isa, BS_HAS("avx2") && BS_HAS("bmi") && BS_HAS("fma"))},
      {"cpu:avx512", "x86-64 with AVX-512 BW, DQ, VL, VNNI and VPOPCNTDQ",
       BS_ON_X86(avx512_isa, BS_HAS("avx512bw") && BS_HAS("avx512dq") && BS_HAS("avx512vl") &&
                                 BS_HAS("avx512vnni") && BS_HAS("avx512vpopcntdq") &&
                                 BS_HAS("bmi") && BS_HAS("fma"))},
      {"cpu:neon", "AArch64 with NEON", BS_ON_ARM(neon_isa)},
  };
  return all;
}

}  // namespace

const std::vector<const Backend*>& backends() {
  static const std::vector<const Backend*> usable = [] {
    std::vector<const Backend*> found{&scalar_backend()};
    for (const VectorBackend& backend : instruction_sets()) {
      if (backend.available()) found.push_back(&backend);
    }
    return found;
  }();
  return usable;
}

const Isa* isa_of(const Backend& backend) {
  const auto* own = dynamic_cast<const VectorBackend*>(&backend);
  return own != nullptr ? own->isa() : nullptr;
}

std::string why_unavailable(const std::string& name) {
  for (const VectorBackend& backend : instruction_sets()) {
    if (backend.name() == name && !backend.available()) {
      return "this processor is not an " + backend.description();
    }
  }
  return {};
}

}  // namespace bitspike::detail::cpu
