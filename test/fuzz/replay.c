/* Runs a target on each file of a folder, with any compiler. */
#include "agent/base/file.h"
#include "test/fuzz/fuzz.h"

int main(int argc, char **argv) {
    _cleanup_(strv_done) Strv names = {0};
    Error error;

    ENSURE(argc == 2 && directory_list(argv[1], &names, &error) == 0 && names.n > 0);
    FOREACH(name, names.items, names.n) {
        _cleanup_free_ char *path = xasprintf("%s/%s", argv[1], *name), *data = NULL;
        size_t size = 0;

        (void)fprintf(stderr, "%s\n", path);
        ENSURE(file_read(path, MIB, &data, &size, &error) == 0);
        LLVMFuzzerTestOneInput((const uint8_t *)data, size);
    }
    return EXIT_SUCCESS;
}
