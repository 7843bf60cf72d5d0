# The C++ tests under tools that find faults of memory and of threads.

# check_sanitized PRESET
check_sanitized() {
  say "C++ tests, with the preset $1"
  cmake --preset "$1" --log-level=WARNING >/dev/null
  cmake --build --preset "$1" --parallel "$(nproc)" -- --quiet
  ctest --preset "$1" --parallel "$(nproc)"
}
