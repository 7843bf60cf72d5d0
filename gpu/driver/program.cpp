#include "bitspike/gpu/driver/program.hpp"

#include <algorithm>
#include <map>
#include <mutex>
#include <set>

namespace bitspike::detail::gpu {

const std::map<std::string_view, std::string_view>& embedded_files() {
  static const std::map<std::string_view, std::string_view> files{
#include "embedded_files.inc"
  };
  return files;
}

namespace {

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
  // Training asks for the same ones at every step.
  static std::mutex mutex;
  static std::map<std::vector<std::string>, std::string> made;
  const std::lock_guard lock(mutex);
  std::string& source = made[{names.begin(), names.end()}];
  if (!source.empty()) return source;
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

std::unique_ptr<Program> build_program(Driver& driver, const Hardware& hardware,
                                       const Recipe& recipe, const ProgramCache& cache) {
  const std::string key =
      text(hardware.model, "\n", hardware.driver, "\n", driver.compiler(), "\n", recipe.options,
           "\n", recipe.needs_sm_90a, " ", recipe.max_registers, "\n", recipe.source);
  if (const auto binary = cache.load(key)) {
    try {
      return driver.load(recipe, *binary);
    } catch (const DeviceError&) {  // NOLINT(bugprone-empty-catch)
      // A driver may refuse what it once wrote. The entry is replaced below.
    }
  }
  std::unique_ptr<Program> program = driver.build(recipe);
  if (cache.keeps_programs()) cache.store(key, program->binary());
  return program;
}

}  // namespace bitspike::detail::gpu
