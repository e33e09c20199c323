/* Why a container has ended, as far as the node has evidence of it. */
#pragma once

#include "basic/base.h"

typedef enum DiagnosisKind {
    DIAGNOSIS_NONE,
    DIAGNOSIS_PROBE_FAILED,
    DIAGNOSIS_CPU_THROTTLED,
    DIAGNOSIS_BLOCKED_ON_IO,
    DIAGNOSIS_MEMORY_LEAK,
    DIAGNOSIS_MEMORY_SPIKE,
    DIAGNOSIS_MEMORY_TOO_SMALL,
    DIAGNOSIS_MEMORY_VOLUME,
    DIAGNOSIS_PID_LIMIT,
    DIAGNOSIS_START_ERROR,
    DIAGNOSIS_STOPPED_BY_OTHER,
    N_DIAGNOSES,
} DiagnosisKind;

typedef struct Diagnosis {
    DiagnosisKind kind;
    char *text; /* completes "Container NAME ...", with the figures; it is owned, and NULL for DIAGNOSIS_NONE */
} Diagnosis;

/* The spellings are public interface, and are stored. The list ends with NULL. */
extern const char *const diagnosis_names[N_DIAGNOSES + 1];
/* One sentence each, which a developer can act on. */
extern const char *const diagnosis_remedies[N_DIAGNOSES];

static inline bool diagnosis_is_of_oom(DiagnosisKind kind) {
    return kind >= DIAGNOSIS_MEMORY_LEAK && kind <= DIAGNOSIS_MEMORY_VOLUME;
}

static inline void diagnosis_done(Diagnosis *diagnosis) {
    free(diagnosis->text);
    *diagnosis = (Diagnosis){0};
}
