cmake_minimum_required(VERSION 3.19)
project(podmend VERSION 0.4.0 DESCRIPTION "Kubernetes node agent that mends failing pods" LANGUAGES C)

option(SANITIZE "Build with AddressSanitizer and UndefinedBehaviorSanitizer" OFF)
option(WERROR "Treat warnings as errors" OFF)
option(BUILD_TESTING "Build the unit tests" ON)

if(NOT CMAKE_BUILD_TYPE)
  set(CMAKE_BUILD_TYPE RelWithDebInfo CACHE STRING "Build type" FORCE)
endif()
set(CMAKE_C_STANDARD 11)
set(CMAKE_C_STANDARD_REQUIRED ON)
set(CMAKE_EXPORT_COMPILE_COMMANDS ON)
set(CMAKE_POSITION_INDEPENDENT_CODE ON)

include_directories(${PROJECT_SOURCE_DIR})
# packaging/build gives the release, so that a rebuild with newer libraries can be told from the one before.
string(JOIN - full_version ${PROJECT_VERSION} ${PACKAGE_RELEASE})
add_compile_definitions(_GNU_SOURCE PODMEND_VERSION="${full_version}")
add_compile_options(
  -Wall -Wextra -Wconversion -Wshadow -Wformat=2 -Wstrict-prototypes -Wmissing-prototypes -Wwrite-strings -Wundef
  -Wvla -Wimplicit-fallthrough -ffile-prefix-map=${PROJECT_SOURCE_DIR}/= $<$<BOOL:${WERROR}>:-Werror>)
if(SANITIZE)
  add_compile_options(-fsanitize=address,undefined -fno-sanitize-recover=all -fno-omit-frame-pointer -O1)
  add_link_options(-fsanitize=address,undefined)
else()
  add_compile_options(-fstack-protector-strong -fstack-clash-protection)
  add_compile_definitions($<$<NOT:$<CONFIG:Debug>>:_FORTIFY_SOURCE=2>)
endif()
add_link_options(-Wl,-z,relro,-z,now,--as-needed)

include(cmake/dependencies.cmake)
if(PORTABLE_SYSROOT)
  include(cmake/portable.cmake)
endif()

file(GLOB_RECURSE POLICY_SOURCES CONFIGURE_DEPENDS basic/*.c policy/*.c)
add_library(podmend-policy STATIC ${POLICY_SOURCES})

include(cmake/cri.cmake)

file(GLOB_RECURSE AGENT_SOURCES CONFIGURE_DEPENDS agent/*.c)
list(FILTER AGENT_SOURCES EXCLUDE REGEX "/agent/cli/main\\.c$|\\.bpf\\.c$")
add_library(podmend-agent STATIC ${AGENT_SOURCES})
target_link_libraries(podmend-agent PUBLIC podmend-policy podmend-cri PkgConfig::AGENT_LIBS)
include(cmake/bpf.cmake)

add_executable(podmend agent/cli/main.c)
target_link_libraries(podmend PRIVATE podmend-agent)
target_link_options(podmend PRIVATE -pie)
include(cmake/install.cmake)

if(BUILD_TESTING)
  enable_testing()
  if(NOT CMAKE_CROSSCOMPILING)
    include(cmake/purity.cmake)
  endif()
  include(cmake/unit-tests.cmake)
  include(test/sim/sim.cmake OPTIONAL)
  include(test/fleet/fleet.cmake OPTIONAL)
  include(test/fuzz/fuzz.cmake OPTIONAL)
  include(test/bench/bench.cmake)
endif()
