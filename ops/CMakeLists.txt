add_library(bitspike_ops STATIC call.cpp convolution.cpp counts.cpp elementwise.cpp sequences.cpp)
target_link_libraries(bitspike_ops PUBLIC bitspike_bitstream)
