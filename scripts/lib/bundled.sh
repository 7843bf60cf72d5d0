#!/usr/bin/env bash
# What a wheel holds beside bitspike, in build/bundled. HDF5 is built as a static C library, since
# packaged ones bring curl and OpenSSL along.
#   fetch   gets HDF5's source, the headers of Eigen and OpenCL, and the notices, on Debian or Ubuntu
#   build   compiles HDF5, on any Linux
set -euo pipefail
source "$(dirname "$0")/setup.sh"
folder="$PWD/build/bundled"

fetch() {
  [ ! -d "$folder/notices" ] || return 0
  need_packages dpkg-dev file python3-venv
  need_python_packages build "scikit-build-core>=0.10" "pybind11>=2.12"
  say "Downloading HDF5's source, Eigen and the OpenCL headers"
  as_root apt-get update -qq
  rm -rf "$folder"
  mkdir -p "$folder"/{lists/partial,gathered}
  cd "$folder"
  # With lists of its own, since few systems name their sources.
  apt-cache madison libhdf5-dev | awk '{ sub("/", " ", $6); print "deb-src", $5, $6 }' | sort -u >sources.list
  local apt=(apt-get -qq -o APT::Sandbox::User="$(id -un)")
  local lists=(-o Dir::Etc::SourceList="$folder/sources.list" -o Dir::Etc::SourceParts=-
    -o Dir::State::Lists="$folder/lists" -o Dir::Cache="$folder")
  "${apt[@]}" "${lists[@]}" update
  "${apt[@]}" "${lists[@]}" source --download-only hdf5
  # apt has checked it.
  dpkg-source -q --no-check --extract hdf5_*.dsc hdf5
  "${apt[@]}" download libeigen3-dev opencl-c-headers
  for package in *.deb; do dpkg --extract "$package" .; done

  cat hdf5/COPYING hdf5/COPYING_LBNL_HDF5 >gathered/HDF5.txt
  cat usr/share/doc/libeigen3-dev/copyright /usr/share/common-licenses/MPL-2.0 >gathered/Eigen.txt
  cat usr/share/doc/opencl-c-headers/copyright /usr/share/common-licenses/Apache-2.0 >gathered/OpenCL-Headers.txt
  cat "$venv"/lib/python3*/site-packages/pybind11-*.dist-info/licenses/LICENSE >gathered/pybind11.txt
  cat /usr/share/doc/libstdc++6/copyright /usr/share/common-licenses/GPL-3 >gathered/libstdc++.txt
  mv gathered notices
}

build() {
  [ ! -e "$folder/usr/lib/libhdf5.a" ] || return 0
  say "Building HDF5"
  mkdir -p "$folder/objects"
  cd "$folder/objects"
  ../hdf5/configure --quiet --prefix="$folder/usr" --libdir="$folder/usr/lib" --with-pic --with-zlib \
    --without-szlib --disable-{shared,hl,tests,tools,embedded-libinfo,maintainer-mode} \
    --enable-build-mode=production --enable-optimization=-O2 CFLAGS=-w >configure.log
  make --directory=src --jobs="${CMAKE_BUILD_PARALLEL_LEVEL:-$(nproc)}" install >make.log
}

case "$*" in
  fetch | build) "$1" ;;
  *) echo "usage: scripts/lib/bundled.sh fetch | build" >&2 && exit 2 ;;
esac
