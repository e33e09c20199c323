/* The command line of a service, with its variables. */
#include "agent/config/unit.h"
#include "test/unit/support/scratch.h"

static const struct {
    const char *file, *words, *command;
} commands[] = {
    {"", "kubelet $A ${B}x $MISSING $", " kubelet unit x  "},    {"A=file\nB=1\nB=2\n", "--a=${A}/$B", " --a=file/2"},
    {"\xef\xbb\xbf A = --x=1 \r\n#B=2\r\n", "$A $B", " --x=1 "}, {"A=\"--x=1 \\\n--y=2\"\n", "$A", " \"--x=1 --y=2\""},
    {"A=\"--x=1 \\\r\n--y=2\"\r\n", "$A", " \"--x=1 --y=2\""},
};

START_TEST(files_override_the_units_own_variables) {
    _cleanup_(unit_done) Unit unit = {0};

    scratch_write("environment", commands[_i].file);
    strv_push(&unit.environment, "A=unit");
    strv_add_words(&unit.environment_files, "missing environment");
    strv_add_words(&unit.start_words, commands[_i].words);

    _cleanup_free_ char *command = unit_expand_command(&unit);
    ck_assert_str_eq(command, commands[_i].command);
}

int main(void) {
    TCase *tests = scratch_case();

    tcase_add_loop_test(tests, files_override_the_units_own_variables, 0, ELEMENTSOF(commands));
    return scratch_run("unit", tests);
}
