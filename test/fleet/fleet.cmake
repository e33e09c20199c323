file(GLOB FLEET_SOURCES CONFIGURE_DEPENDS ${CMAKE_CURRENT_LIST_DIR}/*.c)
add_executable(podmend-fleet ${FLEET_SOURCES})
target_link_libraries(podmend-fleet PRIVATE podmend-agent)
add_test(NAME simulation-fleet COMMAND podmend-fleet)
add_test(NAME simulation-fleet-scale COMMAND podmend-fleet --scale)

if(NOT SANITIZE)
  add_test(NAME simulation-fleet-mutants COMMAND ${CMAKE_CURRENT_LIST_DIR}/mutate ${PROJECT_BINARY_DIR})
endif()
