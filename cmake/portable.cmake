# What differs in the program that packaging/build makes, which has its libraries linked in.
file(STRINGS ${PORTABLE_SYSROOT}/linked linked)
list(TRANSFORM linked REPLACE "^([^ ]+ [^ ]+) (.+)$" "  \\1 (\\2)\\\\n")
list(JOIN linked "" linked)
set_source_files_properties(agent/cli/version.c PROPERTIES COMPILE_DEFINITIONS "LINKED_LIBRARIES=\"${linked}\"")

# What the static libraries need in turn. By path, so that replacing one links the program anew.
foreach(name ssl crypto elf z)
  target_link_libraries(PkgConfig::AGENT_LIBS
                        INTERFACE ${PORTABLE_SYSROOT}/usr/lib/${CMAKE_LIBRARY_ARCHITECTURE}/lib${name}.a)
endforeach()

add_compile_definitions(PODMEND_PORTABLE)
add_compile_options(-ffunction-sections -fdata-sections)
add_link_options(-Wl,--gc-sections)
