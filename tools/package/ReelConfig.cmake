# find_package(Reel) gives the target Reel::reel. With COMPONENTS mpi it also gives Reel::mpi, which
# is compiled in your project, against the MPI that CMake finds there.

get_filename_component(_reel_root "${CMAKE_CURRENT_LIST_DIR}/../../.." ABSOLUTE)

if(NOT TARGET Reel::reel)
  add_library(Reel::reel SHARED IMPORTED)
  set_target_properties(Reel::reel PROPERTIES
    IMPORTED_LOCATION "${_reel_root}/lib/libreel.so"
    IMPORTED_SONAME libreel.so
    INTERFACE_COMPILE_FEATURES cxx_std_20
    INTERFACE_INCLUDE_DIRECTORIES "${_reel_root}/include")
endif()

foreach(_reel_component IN LISTS Reel_FIND_COMPONENTS)
  if(NOT _reel_component STREQUAL "mpi")
    set(Reel_FOUND FALSE)
    set(Reel_NOT_FOUND_MESSAGE "Reel has no component ${_reel_component}. Its only one is mpi.")
  elseif(NOT TARGET Reel::mpi)
    include(CMakeFindDependencyMacro)
    find_dependency(MPI COMPONENTS CXX)
    add_library(reel_mpi_world STATIC EXCLUDE_FROM_ALL "${_reel_root}/share/reel/world.cc")
    target_link_libraries(reel_mpi_world PUBLIC Reel::reel PRIVATE MPI::MPI_CXX)
    add_library(Reel::mpi ALIAS reel_mpi_world)
  endif()
endforeach()

unset(_reel_root)
