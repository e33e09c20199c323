# The libraries, each with the oldest version that will do.
find_package(PkgConfig REQUIRED)

function(require_libraries name)
  foreach(requirement ${ARGN})
    string(REPLACE ">=" ";" parts ${requirement})
    list(GET parts 0 module)
    list(GET parts 1 oldest)
    execute_process(COMMAND ${PKG_CONFIG_EXECUTABLE} --modversion ${module} OUTPUT_VARIABLE found
                    OUTPUT_STRIP_TRAILING_WHITESPACE ERROR_QUIET)
    if(found STREQUAL "")
      string(APPEND problems "  ${module} ${oldest} or later is needed, and pkg-config finds none\n")
    elseif(found VERSION_LESS oldest)
      string(APPEND problems "  ${module} ${oldest} or later is needed, and pkg-config finds ${found}\n")
    endif()
  endforeach()
  if(problems)
    message(FATAL_ERROR "${problems}The packages that packaging/build makes need only glibc and libsystemd.")
  endif()
  pkg_check_modules(${name} REQUIRED IMPORTED_TARGET ${ARGN})
endfunction()

require_libraries(AGENT_LIBS libsystemd>=247 libcurl>=7.87 libnghttp2>=1.43 libcrypto>=3.0 libcjson>=1.7.13 libbpf>=1.0
                  yaml-0.1>=0.2)
require_libraries(PROTOBUF_C libprotobuf-c>=1.3)
