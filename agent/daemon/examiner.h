/* Gathers one pod's vitals, from which the policy makes its diagnoses. */
#pragma once

#include "agent/kernel/oom.h"

typedef struct Entry Entry;
typedef struct Examiner Examiner;

/* Gives the entry's driver its vitals. */
Examiner *examiner_new(Entry *entry);
void examiner_free(Examiner *examiner);

/* Before each pass, and after the kernel's facts are in the view: looks up in the logs what has ended or cannot begin.
 */
void examiner_prepare(Examiner *examiner);
/* After each pass, where it delays no report: begins and ends the sampling of the runs. */
void examiner_follow(Examiner *examiner);
void examiner_note_oom(Examiner *examiner, const OomKill *kill);
/* The runtime has just asked the run to stop. */
void examiner_note_stop(Examiner *examiner, const char *id);
