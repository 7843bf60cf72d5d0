# This folder is also a project of its own, which uses an installed bitspike.
cmake_minimum_required(VERSION 3.25)
project(bitspike_examples LANGUAGES CXX)
if(PROJECT_IS_TOP_LEVEL)
  find_package(bitspike REQUIRED)
endif()

foreach(example run_model spiking)
  add_executable(${example} ${example}.cpp)
  target_link_libraries(${example} PRIVATE bitspike::bitspike)
endforeach()
