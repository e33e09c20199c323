/* What systemd says of a service, and what that lets the service do. */
#pragma once

#include "basic/strv.h"

typedef struct Unit {
    uint32_t pid;          /* 0 unless it runs */
    uint64_t capabilities; /* of the process if it runs, else its bounding set */
    bool strict;           /* ProtectSystem=strict */
    bool private_tmp;
    Strv writable;        /* ReadWritePaths=, without their prefixes */
    Strv pre_start_words; /* of all ExecStartPre= lines */
    Strv start_words, environment, environment_files;
    Strv dependents; /* the units that are stopped when it is */
} Unit;

/* Fills a zeroed struct, which the caller frees whatever the result. -ENOENT where there is no such unit. */
int unit_read(const char *name, Unit *unit, Error *error);
/* Whether systemd is stopping the unit of this process only to start it again. False where it cannot be asked. */
bool unit_is_restarting(void);
void unit_done(Unit *unit);
/* ExecStart= as one line, with the variables that its next start would have. The caller frees it. */
char *unit_expand_command(const Unit *unit);
/* Whether what the service writes in this folder, which exists, is let through and seen by others. */
bool unit_can_write(const Unit *unit, const char *directory);
