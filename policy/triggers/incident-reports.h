/* A group's incident in words. */
#pragma once

#include "policy/pass/pass.h"

/* From when a reading of the record shows who has died first; 0 if the last one does. */
usec_t incident_blame_settles(const Pass *pass);
/* The facts of the group's last incident. The caller frees them. */
char *incident_describe(const Pass *pass);
/* Adds the count of incidents, and the record's name. */
void incident_describe_record(const Pass *pass, char **text);
/* Once, by the member that has died first. */
void incident_report(Pass *pass);
