/* Emptying a folder that a hostile tenant has filled, as root. */
#pragma once

#include <sys/types.h>

#include "basic/base.h"

/* Removes all that is in the folder. It follows no link and enters no other mount, even while the tree is being
 * changed, and it needs three descriptors and no stack, however deep the tree is. */
int tree_empty(int root_fd, Error *error);
/* Takes from the folder itself what a tenant can leave on it: owner, mode, extended attributes, ACLs and times. */
int tree_reset_root(int root_fd, gid_t group, mode_t mode, Error *error);
/* Gives the folder the flags of chattr(1) that a new one in that parent would have; none for a parent of -1. */
int tree_reset_flags(int root_fd, int parent_fd, Error *error);

/* Unlike the device number, this also tells a bind mount from its source. */
int fd_mount_id(int fd, uint64_t *ret);
