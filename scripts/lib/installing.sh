# Each way of installing, followed by the demo or a driver from outside the checkout.

# demo_from REQUIREMENT: in a new environment.
demo_from() (
  local folder
  folder="$(mktemp -d)"
  trap 'rm -rf "$folder"' EXIT
  cd "$folder"
  python3 -m venv env
  CMAKE_BUILD_PARALLEL_LEVEL="$(nproc)" env/bin/pip install --quiet --disable-pip-version-check "$1"
  env -u PYTHONPATH env/bin/bitspike demo | tail -n 1
)

check_cmake_package() (
  local folder
  folder="$(mktemp -d)"
  trap 'rm -rf "$folder"' EXIT
  # With each file compiled alone, since no other build would notice a missing include.
  cmake --preset release -B build/apart -DBITSPIKE_UNITY=OFF --log-level=WARNING >/dev/null
  cmake --build build/apart --target bitspike --parallel "$(nproc)" -- --quiet
  cmake --install build/apart --prefix "$folder/prefix" >/dev/null
  cp -r examples python/bitspike/demo_data/fashion_cnn.h5 "$folder"
  cd "$folder"
  cmake -S examples -B build -G Ninja -DCMAKE_PREFIX_PATH="$folder/prefix" --log-level=WARNING
  cmake --build build -- --quiet
  build/run_model fashion_cnn.h5 run.h5 | tail -n 1
)

check_installing() {
  need_packages git
  need_python_packages packaging build
  rm -rf build/dist
  say "Installing the wheel"
  "$venv/bin/pip" wheel --quiet --disable-pip-version-check --no-deps --no-build-isolation \
    --config-settings=build-dir=build/wheel-dev --config-settings=cmake.args=--preset=dev \
    --wheel-dir build/dist .
  demo_from "$PWD"/build/dist/*.whl
  say "Installing the source distribution"
  "$venv/bin/pyproject-build" --sdist --no-isolation --outdir build/dist >/dev/null
  demo_from "$PWD"/build/dist/*.tar.gz
  say "Installing from git"
  demo_from "git+file://$PWD"
  say "cmake --install, and find_package from another project"
  check_cmake_package
}
