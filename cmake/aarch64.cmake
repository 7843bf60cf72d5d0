# Cross-compiles for 64-bit Arm, against the libraries that scripts/test unpacks into build/arm64.
set(CMAKE_SYSTEM_NAME Linux)
set(CMAKE_SYSTEM_PROCESSOR aarch64)
set(CMAKE_C_COMPILER aarch64-linux-gnu-gcc)
set(CMAKE_CXX_COMPILER aarch64-linux-gnu-g++)
set(CMAKE_CROSSCOMPILING_EMULATOR qemu-aarch64 -L /usr/aarch64-linux-gnu)

get_filename_component(arm64 ${CMAKE_CURRENT_LIST_DIR}/../build/arm64/usr ABSOLUTE)
set(arm64_libraries ${arm64}/lib/aarch64-linux-gnu)
if(NOT TARGET HDF5::HDF5)
  add_library(HDF5::HDF5 INTERFACE IMPORTED)
  set_property(TARGET HDF5::HDF5 PROPERTY INTERFACE_INCLUDE_DIRECTORIES
                                          ${arm64}/include/hdf5/serial)
  set_property(
    TARGET HDF5::HDF5 PROPERTY INTERFACE_LINK_LIBRARIES ${arm64_libraries}/libhdf5_serial.a
    ${arm64_libraries}/libsz.a ${arm64_libraries}/libaec.a ${arm64_libraries}/libz.a)
endif()
