/* The ID from a cgroup's name is 64 hexadecimal digits out of that name. */
#include "agent/base/cgroup.h"
#include "basic/text.h"
#include "test/fuzz/fuzz.h"

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size) {
    _cleanup_free_ char *name = fuzz_text(data, size);
    char id[CONTAINER_ID_LENGTH + 1];

    if (cgroup_name_to_id(name, id))
        ENSURE(strspn(id, DIGITS "abcdef") == CONTAINER_ID_LENGTH && strstr(name, id));
    return 0;
}
