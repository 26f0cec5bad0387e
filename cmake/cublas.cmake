# The stand-ins for cuBLAS and cuBLASLt, which are clients of libdirk. They also serve on a GPU, so their folder is not
# that of the simulator's stand-ins. docs/cublas.md is the manual.
string(REGEX REPLACE "standins$" cublas cublas_destination ${standins_destination})
if(SKBUILD)
    set(cublas_component wheel)
    install(TARGETS libdirk LIBRARY DESTINATION ${cublas_destination} COMPONENT wheel)
else()
    set(cublas_component cublas)
endif()

foreach(part blas cublas cublaslt)
    file(GLOB sources CONFIGURE_DEPENDS src/standins/${part}/*.c)
    list(FILTER sources EXCLUDE REGEX "/identity\\.c$")
    add_library(standin_${part} OBJECT ${sources})
    target_compile_options(standin_${part} PRIVATE -fno-lto) # which cannot see the names that assembly defines
    target_compile_options(standin_${part} PRIVATE -Os) # most of the code is hundreds of entry points that are alike
endforeach()

foreach(major 12 13)
    foreach(name cublas cublasLt)
        string(TOLOWER standin_${name} objects)
        set(target ${objects}_${major})
        set(script ${PROJECT_BINARY_DIR}/${target}.map)
        file(GENERATE OUTPUT ${script} CONTENT "lib${name}.so.${major} { global: cublas*; local: *; };")
        add_library(${target} SHARED src/standins/blas/identity.c)
        target_compile_definitions(${target} PRIVATE CUDA_MAJOR=${major} LIBRARY_NAME="lib${name}.so.${major}"
                                                     LIGHT_LIBRARY_NAME="libcublasLt.so.${major}")
        target_link_libraries(${target} PRIVATE ${objects} standin_blas libdirk Threads::Threads ${CMAKE_DL_LIBS})
        target_link_options(${target} PRIVATE -Wl,-Bsymbolic,-z,nodelete,-z,defs,--version-script=${script})
        set_target_properties(${target} PROPERTIES OUTPUT_NAME ${name} SUFFIX .so.${major} LIBRARY_OUTPUT_DIRECTORY cublas
                                                   INSTALL_RPATH "$ORIGIN;$ORIGIN/../..")
        add_dependencies(dirk ${target})
        install(TARGETS ${target} LIBRARY DESTINATION ${cublas_destination} COMPONENT ${cublas_component})
    endforeach()
endforeach()
