# For `find_package(bitspike)`: the library, and the headers that bitspike.hpp leads to.

include(GNUInstallDirs)
include(CMakePackageConfigHelpers)
set(package_dir ${CMAKE_INSTALL_LIBDIR}/cmake/bitspike)

install(TARGETS bitspike EXPORT bitspike INCLUDES DESTINATION ${CMAKE_INSTALL_INCLUDEDIR})
install(FILES engine/bitspike.hpp DESTINATION ${CMAKE_INSTALL_INCLUDEDIR}/bitspike)
install(DIRECTORY core bitstream ops layers engine DESTINATION ${CMAKE_INSTALL_INCLUDEDIR}/bitspike
        FILES_MATCHING PATTERN *.hpp PATTERN *.h REGEX "/engine/(files/hdf5|bitspike.hpp)$" EXCLUDE)

install(EXPORT bitspike NAMESPACE bitspike:: FILE bitspike-targets.cmake DESTINATION ${package_dir})
# A later release serves too: what it changes for a program is in the changelog.
write_basic_package_version_file(bitspike-config-version.cmake COMPATIBILITY AnyNewerVersion)
install(FILES cmake/bitspike-config.cmake ${PROJECT_BINARY_DIR}/bitspike-config-version.cmake
        DESTINATION ${package_dir})
