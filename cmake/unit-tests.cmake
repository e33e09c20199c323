pkg_check_modules(CHECK REQUIRED IMPORTED_TARGET check)

file(GLOB TEST_SUPPORT CONFIGURE_DEPENDS test/unit/support/*.c)
add_library(test-support STATIC ${TEST_SUPPORT} basic/base.c)
target_link_libraries(test-support PUBLIC podmend-agent PkgConfig::CHECK)
target_compile_definitions(test-support PUBLIC SOURCE_DIR="${PROJECT_SOURCE_DIR}")
# check's own macros pass a spare argument to their format.
target_compile_options(test-support PUBLIC -Wno-format-extra-args)

file(GLOB UNIT_TESTS CONFIGURE_DEPENDS test/unit/test-*.c)
foreach(source ${UNIT_TESTS})
  get_filename_component(name ${source} NAME_WE)
  add_executable(${name} ${source})
  target_link_libraries(${name} PRIVATE test-support)
  add_test(NAME ${name} COMMAND ${name})
  set_tests_properties(${name} PROPERTIES ENVIRONMENT CK_DEFAULT_TIMEOUT=300)
endforeach()
