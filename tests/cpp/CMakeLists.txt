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
endforeach()
target_compile_definitions(library_tests PRIVATE GOLDEN_FOLDER="${PROJECT_SOURCE_DIR}/tests/golden")

if(BITSPIKE_EXAMPLES)
  add_test(NAME run_model
           COMMAND run_model ${PROJECT_SOURCE_DIR}/python/bitspike/demo_data/fashion_cnn.h5 run.h5)
  add_test(NAME spiking COMMAND spiking spiking.h5)
endif()
