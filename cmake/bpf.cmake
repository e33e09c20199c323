# Compiles the probes and embeds them in podmend-agent as a libbpf skeleton.
find_program(BPF_CLANG NAMES clang REQUIRED)
find_program(BPFTOOL NAMES bpftool PATHS /usr/sbin /sbin REQUIRED)

set(bpf_source ${PROJECT_SOURCE_DIR}/agent/kernel/probes.bpf.c)
file(GLOB bpf_headers CONFIGURE_DEPENDS agent/kernel/*.bpf.h agent/kernel/sighting.h)
set(bpf_dir ${PROJECT_BINARY_DIR}/bpf)
file(MAKE_DIRECTORY ${bpf_dir})

# The BPF target has no system headers of its own, so it borrows the host's for <linux/types.h>.
list(TRANSFORM CMAKE_C_IMPLICIT_INCLUDE_DIRECTORIES PREPEND -idirafter OUTPUT_VARIABLE bpf_includes)

# -g yields the BTF that CO-RE needs; "gen object" then drops the DWARF that comes with it.
add_custom_command(
  OUTPUT ${bpf_dir}/probes.skel.h
  COMMAND ${BPF_CLANG} -target bpf -O2 -g -Wall -Werror -ffile-prefix-map=${PROJECT_SOURCE_DIR}=.
          -I${PROJECT_SOURCE_DIR} ${bpf_includes} -c ${bpf_source} -o probes.debug.o
  COMMAND ${BPFTOOL} gen object probes.o probes.debug.o
  COMMAND ${BPFTOOL} gen skeleton probes.o name probes_bpf > probes.skel.tmp
  COMMAND ${CMAKE_COMMAND} -E rename probes.skel.tmp probes.skel.h
  DEPENDS ${bpf_source} ${bpf_headers}
  WORKING_DIRECTORY ${bpf_dir}
  COMMENT "Building the eBPF skeleton"
  VERBATIM)

target_sources(podmend-agent PRIVATE ${bpf_dir}/probes.skel.h)
target_include_directories(podmend-agent SYSTEM PRIVATE ${bpf_dir})
