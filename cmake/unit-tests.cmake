pkg_check_modules(CHECK REQUIRED IMPORTED_TARGET check)

file(GLOB TEST_SUPPORT CONFIGURE_DEPENDS test/unit/support/*.c)
add_library(test-support STATIC ${TEST_SUPPORT} basic/base.c)
target_link_libraries(test-support PUBLIC podmend-agent PkgConfig::CHECK)
target_compile_definitions(test-support PUBLIC SOURCE_DIR="${PROJECT_SOURCE_DIR}")
# check's own macros pass a spare argument to their format.
target_compile_options(test-support PUBLIC -Wno-format-extra-args)

# test/quick builds this target, and runs the tests with the label "quick". They take seconds, and need no root.
add_custom_target(quick-tests)
function(add_quick_test name program)
  add_test(NAME ${name} COMMAND ${program} ${ARGN})
  set_tests_properties(${name} PROPERTIES LABELS quick)
  add_dependencies(quick-tests ${program})
endfunction()

add_quick_test(simulation-short podmend-sim 1 50)
add_quick_test(simulation-properties-short podmend-sim --properties 1 30)
add_quick_test(simulation-fleet-short podmend-fleet 1 30)

file(GLOB UNIT_TESTS CONFIGURE_DEPENDS test/unit/test-*.c)
foreach(source ${UNIT_TESTS})
  get_filename_component(name ${source} NAME_WE)
  add_executable(${name} ${source})
  target_link_libraries(${name} PRIVATE test-support)

  # A suite is the policy's if it includes policy/ or the scene, or nothing of the agent.
  file(STRINGS ${source} includes REGEX "^#include \"")
  if(includes MATCHES "\"(policy/|test/unit/support/(scene|server|pool))" OR NOT includes MATCHES "\"(agent|cri)/")
    add_quick_test(${name} ${name})
  else()
    add_test(NAME ${name} COMMAND ${name})
  endif()
  set_tests_properties(${name} PROPERTIES ENVIRONMENT CK_DEFAULT_TIMEOUT=300)
endforeach()
