# Each tests/fuzz/fuzz_NAME.c starts from the files in tests/fuzz/cases/NAME, and in each folder that a line
# "// Seeds: FOLDER" of its source names. With CUWHY_FUZZ it becomes a libFuzzer program, which needs clang.
# With CUWHY_TESTS it becomes a test that replays those files.
option(CUWHY_FUZZ "Build the libFuzzer programs" OFF)
if(NOT CUWHY_FUZZ AND NOT CUWHY_TESTS OR WIN32)
  return()
endif()

add_library(cuwhy_harness STATIC tests/fuzz/harness.c)
target_link_libraries(cuwhy_harness PUBLIC cuwhy_core)
add_custom_target(fuzzers)
if(CUWHY_FUZZ)
  # The two checks of C++ need a runtime that clang leaves out when it links as C.
  target_compile_options(cuwhy_core PUBLIC -fsanitize=fuzzer-no-link -fno-sanitize=vptr,function)
  target_link_options(cuwhy_harness INTERFACE -fsanitize=fuzzer)
else()
  target_sources(cuwhy_harness PRIVATE tests/fuzz/replay.c)
endif()

file(GLOB targets CONFIGURE_DEPENDS tests/fuzz/fuzz_*.c)
foreach(source ${targets})
  string(REGEX REPLACE ".*/fuzz_(.*)\\.c$" "\\1" name ${source})
  add_executable(fuzz_${name} ${source})
  set_target_properties(fuzz_${name} PROPERTIES RUNTIME_OUTPUT_DIRECTORY fuzz)
  target_link_libraries(fuzz_${name} PRIVATE cuwhy_harness)
  add_dependencies(fuzzers fuzz_${name})
  if(NOT CUWHY_FUZZ)
    file(STRINGS ${source} seeds REGEX "^// Seeds: ")
    list(TRANSFORM seeds REPLACE "^// Seeds: " "")
    add_test(NAME fuzz/${name} COMMAND fuzz_${name} tests/fuzz/cases/${name} ${seeds}
             WORKING_DIRECTORY ${PROJECT_SOURCE_DIR})
  endif()
endforeach()
