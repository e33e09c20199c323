/* What keeps an action from being taken. The spellings are public interface, and are stored. */
#pragma once

#include "basic/base.h"

#define SHARED_STATE_MANIFEST "/usr/share/podmend/shared-state.yaml"

/* Why it is not taken. */
typedef enum Block {
    BLOCK_NONE,
    BLOCK_PDB,
    BLOCK_DELETE_LIMIT,
    BLOCK_CLUSTER_DELETE_LIMIT,
    BLOCK_OWNER_DELETE_LIMIT,
    BLOCK_SHARED_STATE,
    BLOCK_OWNER_BACKOFF,
    BLOCK_OWNER_KIND,
    BLOCK_PROTECTED_NAMESPACE,
    BLOCK_RESTART_POLICY,
    BLOCK_WAITING_FOR_IMAGE,
    BLOCK_ORDERED_START,
    BLOCK_KEEP_ANNOTATION,
    BLOCK_LOCAL_DATA,
    BLOCK_GAVE_UP,
    BLOCK_MASS_FAILURE,
    BLOCK_CORDONED,
    BLOCK_SIBLING_RESTARTING,
    BLOCK_NOT_LEAKING,
    BLOCK_PAUSED,
    BLOCK_INVALID_POLICY,
    BLOCK_STALE_EVIDENCE,
    BLOCK_STATE_UNWRITABLE,
    BLOCK_DRY_RUN, /* reported as the action itself, marked as a dry run */
    N_BLOCKS,
} Block;

/* It ends by itself, when the pod's turn has come. */
bool block_is_a_wait(Block block);

extern const char *const block_names[N_BLOCKS];
/* What stands in the way, and what the operator can do about it. */
extern const char *const block_remedies[N_BLOCKS];
