find_package(GTest REQUIRED)

add_executable(backend_tests steps_test.cpp)
target_link_libraries(backend_tests PRIVATE bitspike_gpu GTest::gtest_main)
add_test(NAME backend_tests COMMAND backend_tests)
