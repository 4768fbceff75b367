# find_package(perdure) gives the targets perdure::perdure, which is shared, and perdure::static.

if(TARGET perdure::perdure)
  return()
endif()

get_filename_component(_perdure_prefix "${CMAKE_CURRENT_LIST_DIR}/../../.." REALPATH)

add_library(perdure::perdure SHARED IMPORTED)
set_target_properties(perdure::perdure PROPERTIES
  IMPORTED_LOCATION "${_perdure_prefix}/lib/libperdure.so.@VERSION@"
  IMPORTED_SONAME "libperdure.so.@MAJOR@"
  INTERFACE_INCLUDE_DIRECTORIES "${_perdure_prefix}/include")

add_library(perdure::static STATIC IMPORTED)
set_target_properties(perdure::static PROPERTIES
  IMPORTED_LOCATION "${_perdure_prefix}/lib/libperdure.a"
  INTERFACE_INCLUDE_DIRECTORIES "${_perdure_prefix}/include"
  INTERFACE_LINK_LIBRARIES "pthread;dl;m")

unset(_perdure_prefix)
