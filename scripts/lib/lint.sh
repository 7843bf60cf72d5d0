# Formatters, linters and type checks.

cpp_folders=(core cpu gpu bitstream ops layers engine python examples tests benchmarks)

check_style() {
  need_packages clang-format-14
  say "clang-format, ruff, mypy and stubtest"
  find "${cpp_folders[@]}" -regex '.*\.\(cpp\|hpp\|h\|cl\)' -exec clang-format-14 --dry-run --Werror {} +
  "$venv/bin/ruff" format --check --quiet
  "$venv/bin/ruff" check
  "$venv/bin/mypy"
  "$venv/bin/stubtest" --mypy-config-file pyproject.toml bitspike._core
}

# check_clang_tidy BUILD_FOLDER
check_clang_tidy() {
  # Version 22 skips system headers, which makes it several times faster. Ubuntu 24.04 lacks it.
  local tidy=clang-tidy-22
  apt-cache show "$tidy" >/dev/null 2>&1 || tidy=clang-tidy-19
  need_packages "$tidy"
  say "$tidy"
  "run-$tidy" -quiet -j "$(nproc)" -p "$1" -extra-arg=-Wno-unknown-warning-option \
    -extra-arg=-Wno-error >"$1/clang-tidy.log" 2>&1 || {
    grep -A 3 -E '(error|warning): ' "$1/clang-tidy.log"
    return 1
  }
}
