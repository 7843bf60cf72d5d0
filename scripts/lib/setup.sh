# What scripts/demo and scripts/test share. Each step does nothing if it is already done.

cd "$(dirname "${BASH_SOURCE[0]}")/../.."
venv="$PWD/.venv"

say() { printf '\n== [%d s] %s\n' "$SECONDS" "$*"; }

as_root() {
  if [ "$(id -u)" = 0 ]; then "$@"; else sudo "$@"; fi
}

need_packages() {
  local package missing=()
  for package in "$@"; do
    [ "$(dpkg-query -W -f '${db:Status-Status}\n' "$package" 2>/dev/null | head -n 1)" = installed ] ||
      missing+=("$package")
  done
  [ ${#missing[@]} -gt 0 ] || return 0
  say "Missing system packages; running: apt-get install ${missing[*]}"
  as_root apt-get update -qq
  as_root env DEBIAN_FRONTEND=noninteractive apt-get install -y -qq --no-install-recommends \
    "${missing[@]}" >/dev/null
}

need_build_tools() {
  need_packages g++ cmake ninja-build libeigen3-dev libhdf5-dev opencl-c-headers \
    ocl-icd-libopencl1 clinfo python3-dev python3-venv "$@"
  if [[ "$(clinfo --list)" != *Device* ]]; then
    say "No OpenCL device: PoCL will run the OpenCL kernels on the CPU"
    need_packages pocl-opencl-icd
  fi
}

# need_python_packages NAME REQUIREMENT...: NAME marks this set as installed.
need_python_packages() {
  local marker="$venv/$1.installed"
  shift
  if [ ! -x "$venv/bin/pip" ]; then
    say "Making a virtual environment in .venv"
    python3 -m venv --clear "$venv"
  fi
  [ "$(cat "$marker" 2>/dev/null)" != "$*" ] || return 0
  say "Missing Python packages; running: pip install $*"
  "$venv/bin/pip" install --quiet --disable-pip-version-check "$@"
  echo "$*" >"$marker"
}

find_conda() { conda=$(command -v micromamba || command -v conda); }

# need_conda_environment FOLDER PACKAGE...: from conda-forge, after find_conda.
need_conda_environment() {
  local folder="$1"
  shift
  [ "$(cat "$folder/installed" 2>/dev/null)" != "$*" ] || return 0
  say "Missing $*; installing from conda-forge"
  rm -rf "$folder"
  "$conda" create --yes --quiet --prefix "$folder" --override-channels --channel conda-forge "$@" >/dev/null
  echo "$*" >"$folder/installed"
}

# install_bitspike PRESET: builds in build/wheel-PRESET, and installs the wheel into .venv.
install_bitspike() {
  need_python_packages build "scikit-build-core>=0.10" "pybind11>=2.12"
  say "Building bitspike (a few minutes the first time)"
  mkdir -p build
  # Each compiler needs up to a gigabyte, and Ninja's default is more of them than there are cores.
  if ! CMAKE_BUILD_PARALLEL_LEVEL="${CMAKE_BUILD_PARALLEL_LEVEL:-$(nproc)}" \
    "$venv/bin/pip" install --verbose --disable-pip-version-check --no-build-isolation \
    --config-settings=build-dir="build/wheel-$1" \
    --config-settings=cmake.args="--preset=$1" ".[all]" >"build/$1.log" 2>&1; then
    tail -n 60 "build/$1.log"
    echo "The build failed; all of its output is in build/$1.log" >&2
    return 1
  fi
}

# test_preset PRESET: builds the C++ tests with it, and runs them.
test_preset() {
  cmake --preset "$1" --log-level=WARNING >/dev/null
  cmake --build --preset "$1" --parallel "$(nproc)" -- --quiet
  ctest --preset "$1" --parallel "$(nproc)"
}
