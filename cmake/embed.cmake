# Writes the .py files under ROOT into the C file OUTPUT, as the table that src/runtime/library.h declares.
file(GLOB_RECURSE paths RELATIVE ${ROOT} ${ROOT}/*.py)
set(table "")
foreach(path ${paths})
    file(READ ${ROOT}/${path} hex HEX)
    string(REGEX REPLACE "(..)" "\\\\x\\1" escaped "${hex}")
    string(APPEND table "    {\"${path}\", \"${escaped}\"},\n")
endforeach()
file(WRITE ${OUTPUT} "#include \"runtime/library.h\"\nconst LibraryFile library_files[] = {\n${table}    {0, 0},\n};\n")
