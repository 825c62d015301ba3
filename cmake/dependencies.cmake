# Finds the libraries and gathers them in the target cuwhy_dependencies.
#
# Programs link them statically where the system has them so: they then start in a third of the time, and can be
# copied to another machine. glibc stays dynamic, because a static program cannot load libcuda. libcuwhy links the
# shared ones, because a distribution's static libraries are not position-independent.
option(CUWHY_STATIC "Prefer static libraries" ON)

include(CheckCSourceCompiles)
find_package(Threads REQUIRED)
add_library(cuwhy_dependencies INTERFACE)

macro(cuwhy_lacks what debian fedora conda)
  list(APPEND cuwhy_missing ${what})
  string(APPEND cuwhy_missing_debian " ${debian}")
  string(APPEND cuwhy_missing_fedora " ${fedora}")
  string(APPEND cuwhy_missing_conda " ${conda}")
endmacro()

# Sets library_NAME to what a program should link, and CUWHY_SHARED_NAME to what a shared library should.
macro(cuwhy_find_library name)
  find_library(CUWHY_SHARED_${name} NAMES ${name})
  set(library_${name} ${CUWHY_SHARED_${name}})
  if(CUWHY_STATIC)
    find_library(CUWHY_LIB_${name} NAMES lib${name}.a ${name})
    set(library_${name} ${CUWHY_LIB_${name}})
  endif()
endmacro()

macro(cuwhy_require name header debian fedora conda)
  cuwhy_find_library(${name})
  find_path(CUWHY_INCLUDE_${name} ${header})
  if(library_${name} AND CUWHY_INCLUDE_${name})
    target_include_directories(cuwhy_dependencies SYSTEM INTERFACE ${CUWHY_INCLUDE_${name}})
    list(APPEND cuwhy_required ${name})
  else()
    cuwhy_lacks(lib${name} ${debian} ${fedora} ${conda})
  endif()
endmacro()

cuwhy_require(archive archive.h libarchive-dev libarchive-devel libarchive)
cuwhy_require(jansson jansson.h libjansson-dev jansson-devel jansson)
cuwhy_require(pcre2-8 pcre2.h libpcre2-dev pcre2-devel pcre2)
cuwhy_require(yaml yaml.h libyaml-dev libyaml-devel yaml)
cuwhy_require(zstd zstd.h libzstd-dev libzstd-devel zstd)
cuwhy_require(lz4 lz4.h liblz4-dev lz4-devel lz4-c)
cuwhy_require(z zlib.h zlib1g-dev zlib-devel zlib)

# Only its header is used, by `run --fix`.
find_path(CUWHY_INCLUDE_xxhash xxhash.h)
if(CUWHY_INCLUDE_xxhash)
  target_include_directories(cuwhy_dependencies SYSTEM INTERFACE ${CUWHY_INCLUDE_xxhash})
elseif(NOT WIN32)
  cuwhy_lacks(xxHash libxxhash-dev xxhash-devel xxhash)
endif()

# Optional: it reads Apptainer's and enroot's images.
foreach(name squashfs lzma)
  cuwhy_find_library(${name})
endforeach()
find_path(CUWHY_INCLUDE_squashfs sqfs/super.h)
find_path(CUWHY_INCLUDE_lzma lzma.h)
if(library_squashfs AND library_lzma AND CUWHY_INCLUDE_squashfs AND CUWHY_INCLUDE_lzma)
  target_include_directories(cuwhy_dependencies SYSTEM INTERFACE ${CUWHY_INCLUDE_squashfs} ${CUWHY_INCLUDE_lzma})
  set_property(SOURCE src/format/packed/squashfs.c PROPERTY COMPILE_DEFINITIONS CW_HAVE_SQUASHFS)
  list(APPEND cuwhy_required squashfs lzma)
elseif(NOT WIN32)
  message(WARNING "Without libsquashfs (libsquashfs-dev, squashfs-tools-ng-devel) and liblzma, cuwhy lists "
                  ".sif and .sqsh images as unread.")
endif()

# GCC's C++ library, for the demangler and for toml++.
execute_process(COMMAND ${CMAKE_C_COMPILER} -print-file-name=libstdc++.a
                OUTPUT_VARIABLE stdcxx OUTPUT_STRIP_TRAILING_WHITESPACE)
if(NOT IS_ABSOLUTE "${stdcxx}")
  cuwhy_lacks(libstdc++ g++ libstdc++-static gxx)
endif()

if(cuwhy_missing)
  list(JOIN cuwhy_missing ", " cuwhy_missing)
  message(FATAL_ERROR "cuwhy needs the development files of ${cuwhy_missing}. Install them with one of:\n"
                      "  sudo apt install${cuwhy_missing_debian}\n"
                      "  sudo dnf install${cuwhy_missing_fedora}\n"
                      "  conda install -c conda-forge${cuwhy_missing_conda}\n")
endif()

function(cuwhy_check_libarchive)
  set(CMAKE_REQUIRED_LIBRARIES ${library_archive} Threads::Threads)
  set(CMAKE_REQUIRED_INCLUDES ${CUWHY_INCLUDE_archive})
  set(CMAKE_REQUIRED_LINK_OPTIONS LINKER:--gc-sections)
  check_c_source_compiles([[
    #include <archive.h>
    int main(void) {
      struct archive *a = archive_read_new();
      return archive_read_support_format_zip(a) | archive_read_support_format_tar(a) |
             archive_read_support_filter_bzip2(a) | archive_read_support_filter_xz(a) |
             archive_read_support_filter_zstd(a) | archive_read_support_format_cpio(a) |
             archive_write_set_format_zip(archive_write_new());
    }]] CUWHY_STATIC_ARCHIVE_LINKS)
endfunction()

# What a static libarchive refers to depends on how it was built. If it needs more than is here, the shared one
# is used.
if(library_archive MATCHES "\\.a$")
  foreach(name nettle bz2 lzma zstd lz4 z)
    cuwhy_find_library(${name})
    if(library_${name})
      list(APPEND library_archive ${library_${name}})
    endif()
  endforeach()
  # Its zip writer refers to the table of all its writers, one of which needs libxml2.
  target_link_options(cuwhy_dependencies INTERFACE LINKER:--gc-sections)
  cuwhy_check_libarchive()
  if(NOT CUWHY_STATIC_ARCHIVE_LINKS)
    set(library_archive ${CUWHY_SHARED_archive})
  endif()
endif()

set(is_shared $<STREQUAL:$<TARGET_PROPERTY:TYPE>,SHARED_LIBRARY>)
foreach(name ${cuwhy_required})
  target_link_libraries(cuwhy_dependencies INTERFACE $<${is_shared}:${CUWHY_SHARED_${name}}>)
  foreach(library ${library_${name}})
    target_link_libraries(cuwhy_dependencies INTERFACE $<$<NOT:${is_shared}>:${library}>)
  endforeach()
endforeach()
target_link_libraries(cuwhy_dependencies INTERFACE ${stdcxx} m Threads::Threads ${CMAKE_DL_LIBS})
