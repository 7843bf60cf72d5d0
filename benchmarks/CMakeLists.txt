find_package(benchmark REQUIRED)

add_executable(cpu_kernels cpu_kernels.cpp)
target_link_libraries(cpu_kernels PRIVATE bitspike_core benchmark::benchmark)
if(NOT CMAKE_SYSTEM_PROCESSOR MATCHES "aarch64|arm64")
  target_sources(cpu_kernels PRIVATE cpu_ceiling_avx2.cpp cpu_ceiling_avx512.cpp)
  set_property(SOURCE cpu_ceiling_avx2.cpp PROPERTY COMPILE_OPTIONS -mavx2)
  set_property(SOURCE cpu_ceiling_avx512.cpp PROPERTY COMPILE_OPTIONS -mavx512vpopcntdq)
endif()
