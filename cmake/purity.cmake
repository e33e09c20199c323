# basic/, policy/ and agent/driver/ may use memory and strings, and nothing else. They are linked once more with no
# library and these names defined, so a call to a clock, a file or the rest of the agent is an undefined reference.
set(POLICY_MAY_CALL
  __errno_location abort calloc fnmatch free memcmp memcpy memmove memset qsort realloc reallocarray snprintf
  strcasecmp strchr strcmp strcspn strdup strlen strncasecmp strncmp strndup strnlen strrchr strspn strstr strtod
  strtoll strtoull __isoc23_strtoll __isoc23_strtoull vasprintf vsnprintf)
list(TRANSFORM POLICY_MAY_CALL REPLACE ".+" "-Wl,--defsym=\\0=0")

file(GLOB_RECURSE POLICY_HEADERS CONFIGURE_DEPENDS basic/*.h policy/*.h agent/driver/*.h)
file(GLOB DRIVER_SOURCES CONFIGURE_DEPENDS agent/driver/*.c)
add_custom_command(
  OUTPUT policy-purity.so
  COMMAND ${CMAKE_C_COMPILER} -std=gnu11 -D_GNU_SOURCE -I${PROJECT_SOURCE_DIR} -O0 -fno-builtin -fno-stack-protector
          -fPIC -shared -nostdlib -Wl,--no-undefined ${POLICY_MAY_CALL} ${POLICY_SOURCES} ${DRIVER_SOURCES}
          -o policy-purity.so
  DEPENDS ${POLICY_SOURCES} ${DRIVER_SOURCES} ${POLICY_HEADERS}
  COMMENT "Checking that basic/, policy/ and agent/driver/ do no I/O")
add_custom_target(policy-purity ALL DEPENDS policy-purity.so)
