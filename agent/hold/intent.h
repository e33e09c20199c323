/* The file that says that a hold may be in place, and until when. podmend-release.path watches it. How to undo the hold
 * is on the Node, so a file that is lost or damaged costs nothing but the rest of the wait. */
#pragma once

#include "agent/base/file.h"
#include "agent/base/json.h"

#define HOLD_INTENT_PATH STATE_DIR "/hold"

typedef struct HoldIntent {
    bool exists;
    /* On the monotonic clock. Both are 0 where the file is empty, damaged or from another boot. */
    usec_t written_usec; /* also tells a hold from its renewal */
    usec_t deadline_usec;

    bool is_only_cordon; /* for ReplaceElsewhere=; it has no pods and no roll, and lasts until its deadline */
    Strv saved;          /* NAMESPACE/NAME of the pods that the hold is for */
    bool has_roll;
    Strv roll; /* the UIDs of the pods that were running, or matched the true labels, when it began */

    /* So that a configuration that is broken meanwhile does not keep the hold from ending. */
    char *node_name, *kubeconfig, *hold_kubeconfig, *kubelet_root;
} HoldIntent;

void hold_intent_done(HoldIntent *intent);
HoldIntent hold_intent_read(void);
int hold_intent_write(const HoldIntent *intent, Error *error);

/* Whoever changes the file or the Node's hold has this lock. Returns a descriptor; closing it unlocks. */
int hold_lock(usec_t deadline_usec, Error *error);

int hold_write_intruders(const Strv *uids, Error *error);
