find_program(PROTOC_C protoc-c REQUIRED)

set(PROTO_DIR ${PROJECT_BINARY_DIR}/proto)
file(MAKE_DIRECTORY ${PROTO_DIR})
add_custom_command(
  OUTPUT ${PROTO_DIR}/cri.pb-c.c ${PROTO_DIR}/cri.pb-c.h
  COMMAND ${PROTOC_C} --c_out=${PROTO_DIR} -I${PROJECT_SOURCE_DIR}/cri cri.proto
  DEPENDS cri/cri.proto)
set_source_files_properties(${PROTO_DIR}/cri.pb-c.c PROPERTIES COMPILE_OPTIONS -w)

add_library(podmend-cri STATIC cri/cri.c cri/grpc.c ${PROTO_DIR}/cri.pb-c.c)
target_include_directories(podmend-cri SYSTEM PUBLIC ${PROTO_DIR})
target_link_libraries(podmend-cri PUBLIC PkgConfig::PROTOBUF_C)
