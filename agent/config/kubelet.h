/* The unit that runs the kubelet, and what its next start will bring. */
#pragma once

#include "agent/config/config.h"

typedef struct KubeletUnit {
    char *name;
    bool runs_hold;     /* podmend hold-labels is among its ExecStartPre= lines */
    Labels node_labels; /* from --node-labels */
    Strv companions;    /* the units that are stopped with it */
} KubeletUnit;

/* Fills a zeroed struct. Gives -ENOENT where no such unit is found, and -EIO where systemd cannot be asked. */
int kubelet_unit_read(const Config *config, KubeletUnit *kubelet, Error *error);
void kubelet_unit_done(KubeletUnit *kubelet);
/* Whether HOST:PORT is on this machine, and served by a process that stops with the kubelet. It takes root to tell. */
bool kubelet_unit_serves(const KubeletUnit *kubelet, const char *address);
