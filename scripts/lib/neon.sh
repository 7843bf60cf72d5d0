# The NEON back end on an x86-64 machine: cross-compiled, and run under qemu-user.

# Unpacks Debian's arm64 static libraries into a folder, and leaves the system's packages alone.
fetch_arm64_libraries() {
  [ ! -e "$1/unpacked" ] || return 0
  say "Missing arm64 libraries; downloading HDF5, zlib and libaec"
  mkdir -p "$1/lists/partial"
  local apt=(apt-get -qq -o APT::Architecture=arm64 -o APT::Architectures=arm64
    -o Dir::State::Lists="$1/lists" -o Dir::Cache="$1" -o APT::Sandbox::User="$(id -un)")
  "${apt[@]}" update
  (cd "$1" && "${apt[@]}" download libhdf5-dev zlib1g-dev libaec-dev)
  for package in "$1"/*.deb; do dpkg --extract "$package" "$1"; done
  touch "$1/unpacked"
}

check_neon() {
  [ "$(uname -m)" = x86_64 ] || return 0
  if [ "$(source /etc/os-release && echo "$ID")" != debian ]; then
    say "Skipping NEON: only Debian serves arm64 packages from the same archive"
    return 0
  fi
  need_packages g++-aarch64-linux-gnu qemu-user
  fetch_arm64_libraries "$PWD/build/arm64"
  say "NEON under qemu-user"
  test_preset neon
}
