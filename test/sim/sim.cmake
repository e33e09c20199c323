file(GLOB SIM_SOURCES CONFIGURE_DEPENDS ${CMAKE_CURRENT_LIST_DIR}/*.c)
add_executable(podmend-sim ${SIM_SOURCES})
target_link_libraries(podmend-sim PRIVATE podmend-agent)
add_test(NAME simulation COMMAND podmend-sim)
add_test(NAME simulation-properties COMMAND podmend-sim --properties)

# It links against this build, and the sanitizers would only slow it down.
if(NOT SANITIZE)
  add_test(NAME simulation-mutants COMMAND ${CMAKE_CURRENT_LIST_DIR}/mutate ${PROJECT_BINARY_DIR})
endif()
