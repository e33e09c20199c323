# The programs that the benchmark compares podmend with, or runs beside it.
add_executable(bench-libraries ${CMAKE_CURRENT_LIST_DIR}/libraries.c)
target_link_options(bench-libraries PRIVATE -Wl,--no-as-needed)
target_link_libraries(bench-libraries PRIVATE PkgConfig::AGENT_LIBS PkgConfig::PROTOBUF_C)

add_executable(bench-ring-reader ${CMAKE_CURRENT_LIST_DIR}/ring-reader.c)
target_include_directories(bench-ring-reader SYSTEM PRIVATE ${bpf_dir})
target_link_libraries(bench-ring-reader PRIVATE podmend-agent)

add_executable(bench-loops ${CMAKE_CURRENT_LIST_DIR}/loops.c)

add_custom_target(bench-programs DEPENDS bench-libraries bench-loops bench-ring-reader)
