# A wheel's own libraries, as scripts/lib/bundled.sh leaves them.
set(bundled ${PROJECT_SOURCE_DIR}/build/bundled)

add_library(HDF5::HDF5 INTERFACE IMPORTED)
target_include_directories(HDF5::HDF5 INTERFACE ${bundled}/usr/include)
target_link_libraries(HDF5::HDF5 INTERFACE ${bundled}/usr/lib/libhdf5.a z)
set(Eigen3_ROOT ${bundled}/usr)
set(OPENCL_INCLUDE_DIR ${bundled}/usr/include)

# The C++ library of the oldest systems lacks C++20.
add_link_options(-static-libstdc++)
add_compile_options(-ffile-prefix-map=${PROJECT_SOURCE_DIR}/=)
install(DIRECTORY ${bundled}/notices DESTINATION bitspike)
