if(CMAKE_CROSSCOMPILING)
  add_subdirectory(/usr/src/googletest googletest EXCLUDE_FROM_ALL SYSTEM)
else()
  find_package(GTest QUIET)
  require_package("${GTest_FOUND}" GoogleTest libgtest-dev)
endif()

# A program of each folder's files.
foreach(folder steps gpu library)
  file(GLOB sources CONFIGURE_DEPENDS ${folder}/*.cpp)
  add_executable(${folder}_tests ${sources})
  target_include_directories(${folder}_tests PRIVATE .)
  target_compile_options(${folder}_tests PRIVATE -Og)
  target_link_libraries(${folder}_tests PRIVATE bitspike GTest::gtest_main)
  add_test(NAME ${folder}_tests COMMAND ${folder}_tests)
  # GoogleTest passes when its filter matches nothing.
  set_tests_properties(${folder}_tests PROPERTIES FAIL_REGULAR_EXPRESSION "Running 0 tests")
endforeach()
target_compile_definitions(library_tests PRIVATE GOLDEN_FOLDER="${PROJECT_SOURCE_DIR}/tests/golden")

# The manual's C++ examples, as the body of a test.
set(examples "")
foreach(page cpp traces)
  set(path ${PROJECT_SOURCE_DIR}/docs/${page}.md)
  set_property(DIRECTORY APPEND PROPERTY CMAKE_CONFIGURE_DEPENDS ${path})
  file(READ ${path} text)
  string(REGEX REPLACE ".*```cpp([^`]*)```.*" "\\1" block "${text}")
  string(APPEND examples "${block}")
endforeach()
file(CONFIGURE OUTPUT manual_examples.inc CONTENT "@examples@" @ONLY)
target_include_directories(library_tests PRIVATE ${CMAKE_CURRENT_BINARY_DIR})

if(BITSPIKE_EXAMPLES)
  add_test(NAME run_model
           COMMAND run_model ${PROJECT_SOURCE_DIR}/python/bitspike/demo_data/fashion_cnn.h5 cnn.h5)
  add_test(NAME spiking COMMAND spiking spiking.h5)
endif()
