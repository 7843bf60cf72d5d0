target_sources(bitspike_core PRIVATE cpu/backends.cpp cpu/host_backend.cpp cpu/scalar.cpp)
