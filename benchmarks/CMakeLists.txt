find_package(benchmark QUIET)
require_package("${benchmark_FOUND}" "Google Benchmark" libbenchmark-dev)

add_executable(cpu_kernels cpu_kernels.cpp)
target_link_libraries(cpu_kernels PRIVATE bitspike benchmark::benchmark)
if(NOT CMAKE_SYSTEM_PROCESSOR MATCHES "aarch64|arm64")
  target_sources(cpu_kernels PRIVATE cpu_ceiling_avx2.cpp cpu_ceiling_avx512.cpp)
  set_property(SOURCE cpu_ceiling_avx2.cpp PROPERTY COMPILE_OPTIONS -mavx2)
  set_property(SOURCE cpu_ceiling_avx512.cpp PROPERTY COMPILE_OPTIONS -mavx512vpopcntdq)
endif()

file(READ gpu_kernels.cl gpu_kernels_source)
set_property(DIRECTORY APPEND PROPERTY CMAKE_CONFIGURE_DEPENDS gpu_kernels.cl)
file(CONFIGURE OUTPUT gpu_kernels.inc CONTENT "R\"embedded(@gpu_kernels_source@)embedded\"" @ONLY)
add_executable(gpu_kernels gpu_kernels.cpp)
target_include_directories(gpu_kernels PRIVATE ${CMAKE_CURRENT_BINARY_DIR})
target_link_libraries(gpu_kernels PRIVATE bitspike benchmark::benchmark)

add_executable(gpu_operations gpu_operations.cpp)
target_link_libraries(gpu_operations PRIVATE bitspike benchmark::benchmark)

add_executable(gpu_spiking gpu_spiking.cpp)
target_link_libraries(gpu_spiking PRIVATE bitspike benchmark::benchmark)

add_executable(gpu_gates gpu_gates.cpp)
target_link_libraries(gpu_gates PRIVATE bitspike benchmark::benchmark)
