find_package(Threads REQUIRED)

add_library(bitspike_core STATIC broadcast.cpp count_table.cpp device.cpp device_array.cpp int_conv.cpp fields.cpp float_mode.cpp shape.cpp
                                 source.cpp steps.cpp threads.cpp window.cpp)
target_include_directories(bitspike_core PUBLIC ${BITSPIKE_INCLUDE_DIR})
target_compile_features(bitspike_core PUBLIC cxx_std_20)
target_link_libraries(bitspike_core PUBLIC Threads::Threads)

include(cpu/sources.cmake)
