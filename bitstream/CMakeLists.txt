add_library(bitspike_bitstream STATIC encode.cpp generators.cpp sequences.cpp streams.cpp)
target_link_libraries(bitspike_bitstream PUBLIC bitspike_core)
