#include "agent/cli/recall.h"

#include <syslog.h>
#include <systemd/sd-journal.h>

#include "agent/cli/client.h"
#include "agent/daemon/memory-chart.h"
#include "basic/text.h"

#define FIELD_MAX (4 * KIB)

static int add_match(sd_journal *journal, const char *field, const char *value) {
    _cleanup_free_ char *match = xasprintf("%s=%s", field, value);
    return sd_journal_add_match(journal, match, 0);
}

/* Matches on one field are alternatives, and there is no way to negate one. */
static int leave_out_debug(sd_journal *journal) {
    int r = 0;

    for (int level = LOG_EMERG; r >= 0 && level < LOG_DEBUG; level++) {
        _cleanup_free_ char *value = xasprintf("%d", level);

        r = add_match(journal, "PRIORITY", value);
    }
    return r;
}

/* NULL where the entry lacks the field. */
static char *read_field(sd_journal *journal, const char *field) {
    size_t skip = strlen(field) + 1, size = 0;
    const void *data = NULL;

    if (sd_journal_get_data(journal, field, &data, &size) < 0 || size < skip)
        return NULL;

    _cleanup_free_ char *value = xstrndup((const char *)data + skip, size - skip);
    return text_escape(value, FIELD_MAX);
}

static void add_time(cJSON *entry, sd_journal *journal) {
    usec_t usec = 0;

    (void)sd_journal_get_realtime_usec(journal, &usec);
    _cleanup_free_ char *text = client_format_time(usec);
    json_add_string(entry, "time", text);
}

static uint64_t read_number(sd_journal *journal, const char *field) {
    _cleanup_free_ char *text = read_field(journal, field);

    return text ? strtoull(text, NULL, 10) : 0;
}

static cJSON *read_entry(sd_journal *journal) {
    static const struct {
        const char *key, *field;
    } members[] = {
        {"uid", "POD_UID"},
        {"event", "PODMEND_EVENT"},
        {"action", "PODMEND_ACTION"},
        {"reason", "PODMEND_REASON"},
        {"rule", "PODMEND_RULE"},
        {"message", "MESSAGE"},
        {"diagnosis", "PODMEND_DIAGNOSIS"},
    };
    _cleanup_free_ char *dry_run = read_field(journal, "PODMEND_DRY_RUN");
    _cleanup_free_ char *chart = read_field(journal, "MEMORY_HISTORY");
    cJSON *entry = cJSON_CreateObject();

    add_time(entry, journal);
    FOREACH(member, members, ELEMENTSOF(members)) {
        _cleanup_free_ char *value = read_field(journal, member->field);

        json_add_string(entry, member->key, value);
    }
    cJSON_AddBoolToObject(entry, "dryRun", dry_run != NULL);
    json_add_memory_history(entry, chart, read_number(journal, "MEMORY_HISTORY_SECONDS"),
                            read_number(journal, "MEMORY_LIMIT"));
    return entry;
}

int recall_pod(const char *namespace, const char *name, cJSON *entries, Error *error) {
    /* Anyone can log under our identifier, but journald itself sets _UID. */
    const char *const matches[][2] = {
        {"SYSLOG_IDENTIFIER", "podmend"},
        {"_UID", "0"},
        {"POD_NAMESPACE", namespace},
        {"POD_NAME", name},
    };
    _cleanup_(sd_journal_closep) sd_journal *journal = NULL;
    int r = sd_journal_open(&journal, SD_JOURNAL_LOCAL_ONLY | SD_JOURNAL_SYSTEM);

    for (size_t i = 0; r >= 0 && i < ELEMENTSOF(matches); i++)
        r = add_match(journal, matches[i][0], matches[i][1]);
    if (r >= 0)
        r = leave_out_debug(journal);
    if (r >= 0)
        r = sd_journal_seek_tail(journal);
    if (r >= 0)
        r = sd_journal_previous_skip(journal, RECALL_MAX);
    for (size_t n = 0; r > 0 && n < RECALL_MAX; n++) {
        cJSON_AddItemToArray(entries, read_entry(journal));
        r = sd_journal_next(journal);
    }
    return r < 0 ? error_set(error, r, "cannot read the journal: %s", strerror(-r)) : 0;
}
