cmake_minimum_required(VERSION 3.25)
project(bitspike VERSION 0.1.0 LANGUAGES C CXX)

option(BITSPIKE_PYTHON "Build the Python extension" OFF)
option(BITSPIKE_EXAMPLES "Build the C++ examples" ${PROJECT_IS_TOP_LEVEL})
option(BITSPIKE_TESTS "Build the GoogleTest programs" OFF)
option(BITSPIKE_BENCHMARKS "Build the Google Benchmark programs" OFF)

set(CMAKE_CXX_STANDARD 20)
set(CMAKE_CXX_STANDARD_REQUIRED ON)
set(CMAKE_CXX_EXTENSIONS OFF)
set(CMAKE_CXX_SCAN_FOR_MODULES OFF)
set(CMAKE_POSITION_INDEPENDENT_CODE ON)
set(CMAKE_CXX_VISIBILITY_PRESET hidden)
if(NOT CMAKE_BUILD_TYPE)
  set(CMAKE_BUILD_TYPE Release)
endif()

# A contracted a * b + c rounds differently, and only on some processors.
add_compile_options(-ffp-contract=off -Wall -Wextra -Wshadow)
if(CMAKE_CXX_COMPILER_ID STREQUAL GNU AND CMAKE_CXX_COMPILER_VERSION MATCHES "^13\\.")
  # It sees an overrun in the copy of any vector of one element.
  add_compile_options(-Wno-array-bounds -Wno-stringop-overflow)
endif()

# Headers are included as "bitspike/<folder>/...", through links in the build tree.
set(BITSPIKE_INCLUDE_DIR ${PROJECT_BINARY_DIR}/include)
file(MAKE_DIRECTORY ${BITSPIKE_INCLUDE_DIR}/bitspike)
foreach(folder core gpu bitstream ops layers engine)
  file(CREATE_LINK ${PROJECT_SOURCE_DIR}/${folder} ${BITSPIKE_INCLUDE_DIR}/bitspike/${folder}
       SYMBOLIC)
  add_subdirectory(${folder})
endforeach()

file(CREATE_LINK ${PROJECT_SOURCE_DIR}/engine/bitspike.hpp
     ${BITSPIKE_INCLUDE_DIR}/bitspike/bitspike.hpp SYMBOLIC)

if(BITSPIKE_PYTHON)
  add_subdirectory(python)
endif()
if(BITSPIKE_EXAMPLES)
  add_subdirectory(examples)
endif()
if(BITSPIKE_TESTS)
  enable_testing()
  add_subdirectory(tests/cpp)
endif()
if(BITSPIKE_BENCHMARKS)
  add_subdirectory(benchmarks)
endif()
