include(CMakeFindDependencyMacro)

# CMake finds HDF5 by compiling a C program.
enable_language(C)
find_dependency(HDF5 COMPONENTS C)
find_dependency(Eigen3 NO_MODULE)
find_dependency(Threads)

include(${CMAKE_CURRENT_LIST_DIR}/bitspike-targets.cmake)
