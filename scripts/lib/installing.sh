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

check_manylinux_wheel() (
  local folder version repository="$PWD"
  folder="$(mktemp -d)"
  trap 'rm -rf "$folder"' EXIT
  version="$("$venv/bin/python" -c 'import sysconfig; print(sysconfig.get_python_version())')"
  scripts/wheel "$version"
  local wheel
  wheel="$(ls -t "$PWD"/dist/*-cp"${version/./}"-*manylinux*.whl | head -n 1)"
  demo_from "$wheel"
  cd "$folder"
  "$venv/bin/pip" install --quiet --disable-pip-version-check --no-deps --target site "$wheel"
  if grep --files-with-matches --fixed-strings "$repository" site/bitspike/_core*.so; then
    echo "That names the folder in which it was built" >&2
    return 1
  fi
  for order in "bitspike h5py torch" "torch h5py bitspike"; do
    PYTHONPATH=site "$venv/bin/python" "$repository/tests/project/beside_h5py_and_torch.py" $order
  done
)

# So it builds as the git URL does.
check_source_distribution() {
  rm -rf build/dist
  "$venv/bin/pyproject-build" --sdist --no-isolation --outdir build/dist >/dev/null
  local missing
  missing="$(comm -23 <(git ls-files | sort) <(tar --list --file build/dist/*.tar.gz | cut -d / -f 2- | sort))"
  [ -z "$missing" ] || { echo "It lacks $missing" >&2 && return 1; }
}

check_installing() {
  need_packages git
  need_python_packages packaging build
  if find_conda; then
    say "Installing the manylinux wheel"
    check_manylinux_wheel
  else
    say "Skipping the manylinux wheel: neither micromamba nor conda is installed"
  fi
  say "The files of the source distribution"
  check_source_distribution
  say "Installing from git"
  demo_from "git+file://$PWD"
  say "cmake --install, and find_package from another project"
  check_cmake_package
}
