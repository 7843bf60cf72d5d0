add_library(bitspike_gpu STATIC backends.cpp)
target_link_libraries(bitspike_gpu PUBLIC bitspike_core)
