// An entry is a checksum of the rest, the key's size, the whole key, and the binary.

#include "bitspike/gpu/driver/program_cache.hpp"

#include <cstdint>
#include <cstdlib>
#include <fstream>
#include <iomanip>
#include <random>
#include <string_view>

#include "bitspike/core/error.hpp"

namespace bitspike::detail::gpu {
namespace {

namespace fs = std::filesystem;

constexpr int digest_size = 16;

/// 64-bit FNV-1a, in hexadecimal.
std::string digest(std::string_view bytes) {
  std::uint64_t hash = 0xCBF29CE484222325;
  for (const unsigned char byte : bytes) hash = (hash ^ byte) * 0x100000001B3;
  return text(std::hex, std::setfill('0'), std::setw(digest_size), hash);
}

std::string heading(const std::string& key) { return text("\n", key.size(), "\n", key); }

fs::path absolute_path_in(const char* variable) {
  const char* value = std::getenv(variable);
  return value != nullptr && value[0] == '/' ? value : "";
}

}  // namespace

ProgramCache ProgramCache::of_user() {
  if (const fs::path cache = absolute_path_in("XDG_CACHE_HOME"); !cache.empty()) {
    return ProgramCache(cache / "bitspike");
  }
  const fs::path home = absolute_path_in("HOME");
  return ProgramCache(home.empty() ? home : home / ".cache" / "bitspike");
}

std::optional<std::string> ProgramCache::load(const std::string& key) const {
  if (!keeps_programs()) return {};
  const std::string entry = text(std::ifstream(folder_ / digest(key), std::ios::binary).rdbuf());
  if (entry.size() < digest_size) return {};
  const std::string_view rest = std::string_view(entry).substr(digest_size);
  const std::string expected = heading(key);
  if (!entry.starts_with(digest(rest)) || !rest.starts_with(expected)) return {};
  return std::string(rest.substr(expected.size()));
}

void ProgramCache::store(const std::string& key, const std::string& binary) const {
  if (!keeps_programs()) return;
  std::error_code error;
  fs::create_directories(folder_, error);
  const fs::path partial = folder_ / text(digest(key), ".", std::random_device()(), ".partial");
  const std::string rest = heading(key) + binary;
  std::ofstream file(partial, std::ios::binary);
  file << digest(rest) << rest;
  file.close();
  if (file) fs::rename(partial, folder_ / digest(key), error);
  fs::remove(partial, error);
}

}  // namespace bitspike::detail::gpu
