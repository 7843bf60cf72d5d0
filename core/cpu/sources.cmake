target_sources(bitspike_core PRIVATE cpu/backends.cpp cpu/host_backend.cpp cpu/scalar/backend.cpp cpu/scalar/plain.cpp
               cpu/scalar/streams.cpp cpu/scalar/sums.cpp)
