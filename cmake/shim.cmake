# The library that `cuwhy run` preloads. It lives inside other people's processes, so it takes none of the
# project's sanitizer, coverage or link options and needs nothing but glibc.
if(NOT CMAKE_SYSTEM_NAME STREQUAL "Linux")
  return()
endif()

file(GLOB shim_sources CONFIGURE_DEPENDS ${PROJECT_SOURCE_DIR}/src/shim/*.c)
# The second is for `run --fix --as-built`, and also wraps the calls that tell the compute capability.
foreach(shim shim as_built_shim)
  add_library(cuwhy_${shim} MODULE ${shim_sources})
  set_target_properties(cuwhy_${shim} PROPERTIES
    C_VISIBILITY_PRESET hidden
    INTERPROCEDURAL_OPTIMIZATION OFF
    SKIP_BUILD_RPATH ON
    # dlsym in entry.c depends on its tail call, whatever the build type.
    COMPILE_OPTIONS "-Wall;-Wextra;-Werror;-O2;-foptimize-sibling-calls;-fasynchronous-unwind-tables;-fno-sanitize=all"
    LINK_OPTIONS "-fno-sanitize=all;-static-libgcc;-s;LINKER:--exclude-libs,ALL,-z,defs,-z,now,-z,nodelete"
    LINK_LIBRARIES "dl;pthread")
  target_compile_definitions(cuwhy_${shim} PRIVATE _GNU_SOURCE)
  target_include_directories(cuwhy_${shim} PRIVATE ${PROJECT_SOURCE_DIR}/src)
  target_include_directories(cuwhy_${shim} SYSTEM PRIVATE ${CUWHY_INCLUDE_xxhash})
  cuwhy_embed(cuwhy ${PROJECT_BINARY_DIR}/libcuwhy_${shim}.so cw_${shim}_library cuwhy_${shim})
endforeach()
target_compile_definitions(cuwhy_as_built_shim PRIVATE CW_AS_BUILT)

# Function names and source lines. Debian's and Ubuntu's gcc ship libbacktrace in their private folder.
execute_process(COMMAND ${CMAKE_C_COMPILER} -print-file-name=libgcc.a
                OUTPUT_VARIABLE libgcc OUTPUT_STRIP_TRAILING_WHITESPACE)
get_filename_component(gcc_folder "${libgcc}" DIRECTORY)
find_library(CUWHY_LIB_backtrace NAMES libbacktrace.a backtrace HINTS ${gcc_folder})
find_path(CUWHY_INCLUDE_backtrace backtrace.h HINTS ${gcc_folder}/include)
if(CUWHY_LIB_backtrace AND CUWHY_INCLUDE_backtrace)
  # Searched last, because gcc's folder also holds its own stddef.h and the like.
  set_source_files_properties(src/os/symbols_posix.c PROPERTIES
    COMPILE_DEFINITIONS CW_HAVE_BACKTRACE COMPILE_OPTIONS -idirafter${CUWHY_INCLUDE_backtrace})
  target_link_libraries(cuwhy_core PUBLIC ${CUWHY_LIB_backtrace})
else()
  message(WARNING "Without libbacktrace, `cuwhy run` names files but no functions or source lines.")
endif()
