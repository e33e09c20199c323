/* What the commands that talk to the daemon share. */
#pragma once

#include "agent/base/json.h"

/* Blocks until the daemon has answered; the caller frees the answer. Gives -ESRCH where no daemon runs, and
 * -EREMOTEIO where it refuses. */
int client_ask(const char *request, cJSON **ret, Error *error);

/* Takes --json where ret_json is given, and one word where ret_word is. Otherwise it says what is wrong. */
bool client_parse_arguments(int argc, char **argv, bool *ret_json, const char **ret_word);
/* Splits NAMESPACE/POD; the caller frees the namespace. Otherwise it says what is wrong. word may be NULL. */
bool client_parse_pod(const char *verb, const char *word, char **ret_namespace, const char **ret_name);
/* Prints the error, and gives the status back. */
int client_fail(const Error *error, int status);
void client_print_json(const cJSON *json);
/* As json_string(), but "" for what is missing. */
const char *client_text(const cJSON *json, const char *path);
/* In UTC, or NULL. The caller frees it. */
char *client_format_time(usec_t wall_usec);
/* "in 1min 5s" or "now" for an item of "next", or NULL where it has no time. The caller frees it. */
char *client_format_when(const cJSON *prospect);
