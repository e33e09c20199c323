/* The checks of `podmend doctor`. None of them changes anything. */
#pragma once

#include "agent/base/json.h"
#include "agent/config/config.h"

#define DOCTOR_TIMEOUT_USEC (15 * USEC_PER_SEC)

typedef enum Finding {
    FINDING_OK,
    FINDING_WARNING, /* podmend does what it is configured to do, but less well */
    FINDING_FAILED,
} Finding;

typedef struct Doctor {
    const Config *config;
    cJSON *checks;
    bool as_json, failed;

    /* From the API server, to hold the runtime against. */
    char *node_runtime;
    Strv running_ids;
} Doctor;

/* remedy is NULL for a check that passed. */
void doctor_note(Doctor *doctor, const char *check, Finding finding, const char *remedy, const char *format, ...)
    _printf_(5, 6);

void doctor_check_kubelet(Doctor *doctor);
/* The credentials, the API server, the Node and each right. */
void doctor_check_api(Doctor *doctor);
/* Comes after doctor_check_api(). */
void doctor_check_runtime(Doctor *doctor);
/* What the unit lets the daemon do: its capabilities and folders. */
void doctor_check_unit(Doctor *doctor);
/* Whether a label hold would work at the kubelet's next start. */
void doctor_check_hold(Doctor *doctor);
void doctor_check_daemon(Doctor *doctor);
