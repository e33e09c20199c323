/* Gathers one pod's vitals, from which the policy makes its diagnoses. */
#pragma once

#include "agent/kernel/oom.h"

typedef struct Entry Entry;
typedef struct Examiner Examiner;

/* Gives the entry's driver its vitals. */
Examiner *examiner_new(Entry *entry);
void examiner_free(Examiner *examiner);

/* Before each pass, and after the kernel's facts are in the view: follows the runs, and looks up those that have ended.
 */
void examiner_update(Examiner *examiner);
void examiner_note_oom(Examiner *examiner, const OomKill *kill);
/* The runtime has just asked the run to stop. */
void examiner_note_stop(Examiner *examiner, const char *id);
