#include "test/unit/support/pool.h"

void accept_patch(void) {
    const StatusPatch *patch = &scene.outcome.patch;

    if (patch->recycled.status != TRUTH_ABSENT) {
        scene.pod->recycled.status = patch->recycled.status;
        string_set(&scene.pod->recycled.reason, patch->recycled.reason);
    }
    if (patch->released || patch->remove_released)
        annotate(ANNOTATION_RELEASED, patch->released);
    if (patch->restarted)
        annotate(ANNOTATION_RESTARTED, patch->restarted);
    decide();
}

void release(const char *policy) {
    configure("AllowAnnotations=yes");
    configure(policy);
    if (!runtime_view_newest(&scene.runtime, "app"))
        start("app");
    look();
    annotate(ANNOTATION_RELEASE, "1");
    decide();
}

void begin_recycle(void) {
    release("OnRelease=Restart");
    ck_assert_int_eq(scene.outcome.patch.recycled.status, TRUTH_FALSE);
    ck_assert_ptr_null(wanted(STEP_WIPE));
    accept_patch();
    ck_assert_ptr_nonnull(wanted(STEP_WIPE));
}

void replace_sandbox(void) {
    _cleanup_free_ char *old = scene.runtime.sandbox_id;

    scene.runtime.sandbox_id = xasprintf("%s+", string_or(old, "new"));
}

void wipe_and_clear(void) {
    if (runtime_view_newest(&scene.runtime, "app")->state == INSTANCE_RUNNING)
        finish("app", 137);
    complete(STEP_WIPE, STEP_DONE);
    complete(STEP_STOP_SANDBOX, STEP_DONE);
    while (wanted(STEP_REMOVE)) {
        remove_record(wanted(STEP_REMOVE)->id);
        complete(STEP_REMOVE, STEP_DONE);
    }
    replace_sandbox();
}

void clear_the_sandbox(void) {
    begin_recycle();
    wipe_and_clear();
}

void come_back(void) {
    start("app");
    decide();
    ck_assert_pstr_eq(scene.outcome.patch.released, "1");
    accept_patch();
    ck_assert_str_eq(scene.pod->recycled.reason, "Cleaned");
}
