cmake_minimum_required(VERSION 3.16)
project(dirk VERSION 0.1.0 LANGUAGES C)

option(DIRK_WERROR "Treat warnings as errors" OFF)
option(DIRK_TESTS "Build the C unit tests, which need cmocka" OFF)
option(DIRK_SANITIZE "Build with AddressSanitizer and UndefinedBehaviorSanitizer" OFF)
option(DIRK_FUZZ "Build the libFuzzer programs in tests/fuzz, with the sanitizers; needs clang" OFF)

if(NOT CMAKE_BUILD_TYPE)
    set(CMAKE_BUILD_TYPE Release CACHE STRING "" FORCE)
endif()
set(CMAKE_C_FLAGS_RELEASE "-O2")
if(CMAKE_C_FLAGS MATCHES "(^| )-O") # it would override the level in CFLAGS
    set(CMAKE_C_FLAGS_RELEASE "")
endif()
set(CMAKE_C_STANDARD 11)
set(CMAKE_C_VISIBILITY_PRESET hidden)
set(CMAKE_POSITION_INDEPENDENT_CODE ON)
set(CMAKE_EXPORT_COMPILE_COMMANDS ON)
set_property(GLOBAL PROPERTY RULE_MESSAGES OFF)
set_property(GLOBAL PROPERTY TARGET_MESSAGES OFF)
add_compile_definitions(_GNU_SOURCE)
add_compile_options(-pipe -Wall -Wextra -ffp-contract=off $<$<BOOL:${DIRK_WERROR}>:-Werror>)
if(DIRK_SANITIZE OR DIRK_FUZZ)
    # An empty vector's end is NULL + 0, which clang counts as a pointer overflow.
    add_compile_options(-g -fsanitize=address,undefined -fno-sanitize=pointer-overflow -fno-sanitize-recover=all
                        $<$<BOOL:${DIRK_FUZZ}>:-fsanitize=fuzzer-no-link>)
    add_link_options(-fsanitize=address,undefined)
    add_compile_definitions(DIRK_SANITIZED)
endif()
include_directories(include src)
find_package(Threads REQUIRED)

# Makes embedded_NAME.c, whose table NAME_files has the files of a folder.
add_executable(embed cmake/embed.c)
function(embed name folder pattern)
    set(root ${PROJECT_SOURCE_DIR}/${folder})
    file(GLOB_RECURSE paths CONFIGURE_DEPENDS RELATIVE ${root} ${root}/${pattern})
    list(TRANSFORM paths PREPEND ${root}/ OUTPUT_VARIABLE files)
    add_custom_command(OUTPUT embedded_${name}.c COMMAND embed embedded_${name}.c ${name}_files ${root} ${paths}
        DEPENDS embed ${files} VERBATIM)
endfunction()
embed(library lib *.py) # the language's library travels inside libdirk
embed(verify src/cli/verify *.txt)

file(GLOB_RECURSE core_sources CONFIGURE_DEPENDS src/*.c)
file(GLOB_RECURSE profile_sources CONFIGURE_DEPENDS src/profile/*.c)
file(GLOB_RECURSE cli_sources CONFIGURE_DEPENDS src/cli/*.c)
file(GLOB dirkblas_sources CONFIGURE_DEPENDS src/dirkblas/*.c)
file(GLOB_RECURSE standin_sources CONFIGURE_DEPENDS src/standins/*.c)
list(REMOVE_ITEM core_sources ${standin_sources} ${dirkblas_sources} ${profile_sources} ${cli_sources})

# The simulator's loops over a warp's lanes. Its floating-point operations raise no signal.
file(GLOB_RECURSE simulator_sources CONFIGURE_DEPENDS src/sim/*.c)
set_source_files_properties(${simulator_sources} PROPERTIES COMPILE_OPTIONS "-ftree-vectorize;-fno-trapping-math")

add_library(core OBJECT ${core_sources} embedded_library.c)
target_link_libraries(core PUBLIC Threads::Threads ${CMAKE_DL_LIBS} m)
target_compile_options(core PRIVATE -ffunction-sections -fdata-sections) # so that libdirk can leave out what it never calls

add_library(profile STATIC ${profile_sources})

add_library(libdirk SHARED)
# Its calls stay its own, even if another copy of Dirk is loaded in the process.
target_link_options(libdirk PRIVATE -Wl,-Bsymbolic)
# The driver calls into it when a graph is destroyed, which may be after dlclose.
target_link_options(libdirk PRIVATE -Wl,-z,nodelete)
# MLIR and the C emitter are only for the command.
target_link_options(libdirk PRIVATE -Wl,--gc-sections)
target_link_libraries(libdirk PRIVATE core)
set_target_properties(libdirk PROPERTIES OUTPUT_NAME dirk)

add_library(dirkblas SHARED ${dirkblas_sources})
target_link_libraries(dirkblas PRIVATE libdirk Threads::Threads ${CMAKE_DL_LIBS} m)

# A program that may use the internal headers.
function(add_program name)
    add_executable(${name} ${ARGN})
    target_link_libraries(${name} PRIVATE profile core)
endfunction()

add_program(dirk ${cli_sources} embedded_verify.c)
# The crash handler needs the unwinder, and cannot load a library.
target_link_options(dirk PRIVATE -static-libgcc)
if(NOT SKBUILD) # a wheel has its own layout
    include(cmake/install.cmake)
endif()
include(cmake/standins.cmake)
include(cmake/cublas.cmake)

add_program(bench_calls EXCLUDE_FROM_ALL bench/calls.c)
add_program(bench_cute_gemm EXCLUDE_FROM_ALL bench/cute_gemm.c)
add_program(bench_compile EXCLUDE_FROM_ALL bench/compile.c)
add_program(bench_linalg_matmul EXCLUDE_FROM_ALL bench/linalg_matmul.c)
add_program(gemm_variants EXCLUDE_FROM_ALL tests/tools/gemm_variants.c)
file(GLOB mock_driver_sources CONFIGURE_DEPENDS tests/tools/simulated_cuda/*.c)
add_library(simulated_cuda SHARED EXCLUDE_FROM_ALL ${mock_driver_sources})
target_link_libraries(simulated_cuda PRIVATE core)
target_link_options(simulated_cuda PRIVATE -Wl,-Bsymbolic)

add_library(tilings SHARED EXCLUDE_FROM_ALL tests/tools/tilings.c src/profile/measure/race.c src/profile/catalogue/plans.c)
target_link_libraries(tilings PRIVATE core)
target_link_options(tilings PRIVATE -Wl,-Bsymbolic)

foreach(name gemm jit)
    add_executable(example_${name} EXCLUDE_FROM_ALL examples/${name}.c)
    target_link_libraries(example_${name} PRIVATE libdirk)
endforeach()

if(DIRK_TESTS AND EXISTS ${PROJECT_SOURCE_DIR}/.venv/bin/python)
    set(DIRK_PYTHON ${PROJECT_SOURCE_DIR}/.venv/bin/python CACHE FILEPATH "The Python to build the package dirk for")
elseif(SKBUILD)
    set(DIRK_PYTHON ${Python_EXECUTABLE})
endif()
if(DIRK_PYTHON)
    add_subdirectory(python)
endif()

if(DIRK_TESTS)
    enable_testing()
    file(GLOB unit_tests CONFIGURE_DEPENDS tests/unit/test_*.c)
    foreach(source ${unit_tests})
        get_filename_component(name ${source} NAME_WE)
        add_program(${name} ${source})
        target_link_libraries(${name} PRIVATE cmocka)
        add_test(NAME ${name} COMMAND ${name} WORKING_DIRECTORY ${PROJECT_SOURCE_DIR})
    endforeach()
    set_target_properties(bench_calls bench_compile bench_cute_gemm bench_linalg_matmul example_gemm example_jit
                          gemm_variants simulated_cuda tilings
                          PROPERTIES EXCLUDE_FROM_ALL OFF)
endif()

if(DIRK_FUZZ)
    file(GLOB fuzzers CONFIGURE_DEPENDS tests/fuzz/fuzz_*.c)
    foreach(source ${fuzzers})
        get_filename_component(name ${source} NAME_WE)
        add_program(${name} ${source})
        target_link_options(${name} PRIVATE -fsanitize=fuzzer)
    endforeach()
endif()
