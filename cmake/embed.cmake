# Writes the files under ROOT that match PATTERN into the C file OUTPUT, as a TABLE like that of src/runtime/library.h.
file(GLOB_RECURSE paths RELATIVE ${ROOT} ${ROOT}/${PATTERN})
set(table "")
foreach(path ${paths})
    file(READ ${ROOT}/${path} hex HEX)
    string(REGEX REPLACE "(..)" "\\\\x\\1" escaped "${hex}")
    string(APPEND table "    {\"${path}\", \"${escaped}\"},\n")
endforeach()
file(WRITE ${OUTPUT} "#include \"runtime/library.h\"\nconst LibraryFile ${TABLE}[] = {\n${table}    {0, 0},\n};\n")
