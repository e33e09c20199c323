file(GLOB SIM_SOURCES CONFIGURE_DEPENDS ${CMAKE_CURRENT_LIST_DIR}/*.c)
add_executable(podmend-sim ${SIM_SOURCES})
target_link_libraries(podmend-sim PRIVATE podmend-agent)
add_test(NAME simulation COMMAND podmend-sim)
add_test(NAME simulation-properties COMMAND podmend-sim --properties)

# It makes a build of its own, without sanitizers, so once is enough.
if(NOT SANITIZE)
  add_test(NAME simulation-mutants COMMAND ${CMAKE_CURRENT_LIST_DIR}/mutate)
endif()
