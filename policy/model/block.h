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
    BLOCK_NOT_RECREATED,
    BLOCK_CANNOT_START,
    BLOCK_NODE_FULL,
    BLOCK_PROTECTED_NAMESPACE,
    BLOCK_RESTART_POLICY,
    BLOCK_WAITING_FOR_IMAGE,
    BLOCK_ORDERED_START,
    BLOCK_KEEP_ANNOTATION,
    BLOCK_LOCAL_DATA,
    BLOCK_PROGRESSING,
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

typedef enum BlockFlags {
    BLOCK_IS_LASTING = 1 << 0, /* it follows from the policy and the pod, so a shadow and simulate can tell it */
    BLOCK_IS_BRAKE = 1 << 1,   /* it also calls off a restart that is under way */
    BLOCK_IS_OUTAGE = 1 << 2,  /* nobody has chosen it, so the action is still owed when it ends */
    BLOCK_IS_WAIT = 1 << 3,    /* it ends by itself, when the pod's turn has come */
} BlockFlags;

typedef struct BlockInfo {
    const char *name;
    BlockFlags flags;
    const char *meaning;      /* what stands in the way, and what the pod's developer can do about it */
    const char *for_operator; /* what takes access to the node or to its configuration; or NULL */
} BlockInfo;

extern const BlockInfo blocks[N_BLOCKS];

/* Both texts. The caller frees it. */
char *block_describe(Block block);

/* Whether it has all of these flags. */
static inline bool block_has(Block block, BlockFlags flags) {
    return (blocks[block].flags & flags) == flags;
}
