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
} Doctor;

/* remedy is NULL for a check that passed. */
void doctor_note(Doctor *doctor, const char *check, Finding finding, const char *remedy, const char *format, ...)
    _printf_(5, 6);

/* The credentials, the API server, the Node and each right. */
void doctor_check_api(Doctor *doctor);
/* What the unit lets the daemon do: its capabilities and folders. */
void doctor_check_unit(Doctor *doctor);
/* Whether a label hold would work at the kubelet's next start. */
void doctor_check_hold(Doctor *doctor);
