#include "bitspike/core/float_mode.hpp"

namespace bitspike::detail {
namespace {

#if defined(__x86_64__)
constexpr std::uint64_t standard_mode = 0x1F80;
std::uint64_t current_mode() { return __builtin_ia32_stmxcsr(); }
void set_mode(std::uint64_t mode) { __builtin_ia32_ldmxcsr(static_cast<unsigned>(mode)); }
#elif defined(__aarch64__)
constexpr std::uint64_t standard_mode = 0;
std::uint64_t current_mode() {
  std::uint64_t mode = 0;
  asm volatile("mrs %0, fpcr" : "=r"(mode));
  return mode;
}
void set_mode(std::uint64_t mode) { asm volatile("msr fpcr, %0" : : "r"(mode)); }
#else
#error "bitspike supports x86-64 and AArch64"
#endif

}  // namespace

StandardFloatMode::StandardFloatMode() : saved_(current_mode()) { set_mode(standard_mode); }
StandardFloatMode::~StandardFloatMode() { set_mode(saved_); }

}  // namespace bitspike::detail
