find_package(Python 3.11 QUIET COMPONENTS Interpreter Development.Module)
require_package("${Python_FOUND}" "the headers of Python 3.11 or newer" python3-dev)
# From the interpreter's environment: Debian 12's pybind11 returns wrong arrays under NumPy 2.
execute_process(COMMAND ${Python_EXECUTABLE} -m pybind11 --cmakedir OUTPUT_VARIABLE pybind11_ROOT
                OUTPUT_STRIP_TRAILING_WHITESPACE)
find_package(pybind11 2.12 CONFIG REQUIRED)

file(GLOB sources CONFIGURE_DEPENDS bindings/*.cpp)
pybind11_add_module(_core NO_EXTRAS OPT_SIZE ${sources})
target_link_libraries(_core PRIVATE bitspike)
target_link_options(_core PRIVATE LINKER:--version-script=${CMAKE_CURRENT_SOURCE_DIR}/exports.map)
target_compile_definitions(_core PRIVATE BITSPIKE_VERSION="${PROJECT_VERSION}")

if(SKBUILD)
  install(TARGETS _core LIBRARY DESTINATION bitspike)
else()
  # Beside the package's sources, so that PYTHONPATH=python uses this build.
  set_target_properties(_core PROPERTIES LIBRARY_OUTPUT_DIRECTORY
                                         ${CMAKE_CURRENT_SOURCE_DIR}/bitspike)
endif()
