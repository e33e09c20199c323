#include "agent/daemon/log-search.h"

#include <stdio.h>
#include <unistd.h>

#include "agent/base/child.h"
#include "agent/base/fields.h"
#include "agent/daemon/manager.h"
#include "agent/runtime/node-log.h"

#define SEARCHES_MAX 16
#define SEARCH_TIMEOUT_USEC (12 * USEC_PER_SEC)
/* Before the grace period: the stop is logged when it begins, and a probe may have a longer one of its own. */
#define LOOK_BACK_USEC (10 * USEC_PER_MINUTE)

struct LogSearch {
    LogSearch **slot;
    Manager *manager;
    Child *child;
    LoggedEnd *end;
    char **mount_error;
    Callback done;
    void *userdata;
};

static const Field result_fields[] = {
    FIELD("was_asked_to_stop", NodeLogReader, end.was_asked_to_stop),
    FIELD("by_kubelet", NodeLogReader, end.by_kubelet),
    FIELD("is_complete", NodeLogReader, end.is_complete),
    FIELD("hook_has_failed", NodeLogReader, end.hook_has_failed),
    WORD("failed_probe", probe_kind_names, NodeLogReader, end.failed_probe),
    FIELD("output", NodeLogReader, end.output),
    FIELD("mount_error", NodeLogReader, mount_error),
    {0},
};

static int child_search(void *query) {
    _cleanup_(node_log_reader_done) NodeLogReader reader = {.query = query};

    node_log_search(&reader);

    _cleanup_json_ cJSON *json = fields_encode(cJSON_CreateObject(), result_fields, &reader);
    _cleanup_free_ char *text = json_print(json);
    return dprintf(STDOUT_FILENO, "%s", text) < 0 ? EXIT_FAILURE : EXIT_SUCCESS;
}

void log_search_cancel(LogSearch **slot) {
    _cleanup_free_ LogSearch *search = TAKE_PTR(*slot);

    if (!search)
        return;
    child_cancel(&search->child);
    search->manager->n_log_searches--;
    if (search->end)
        search->end->is_awaited = false;
}

static void on_finished(void *userdata, int status, const char *output) {
    LogSearch search = *(LogSearch *)userdata;
    _cleanup_json_ cJSON *json = status == 0 ? cJSON_Parse(output) : NULL;
    _cleanup_(node_log_reader_done) NodeLogReader found = {0};

    log_search_cancel(search.slot);
    if (fields_decode(json, result_fields, &found, &(Error){0}) < 0)
        node_log_reader_done(&found);
    if (search.end) {
        *search.end = found.end;
        found.end.output = NULL;
    } else
        *search.mount_error = TAKE_PTR(found.mount_error);
    search.done(search.userdata);
}

static void start(LogSearch model, const Entry *entry, NodeLogQuery query) {
    const PodRef *ref = &entry->driver.ref;

    if (entry->manager->n_log_searches == SEARCHES_MAX)
        return;

    LogSearch *search = *model.slot = NEW(LogSearch);
    *search = model;
    search->manager = entry->manager;
    search->manager->n_log_searches++;
    if (search->end)
        search->end->is_awaited = true;

    query.kubelet_unit = entry->manager->config->kubelet.unit;
    query.namespace = ref->namespace;
    query.pod = ref->name;
    query.uid = ref->runtime_uid;
    if (child_start(&search->child, &(ChildJob){.run = child_search,
                                                .argument = &query,
                                                .output_max = 8 * KIB,
                                                .timeout_usec = SEARCH_TIMEOUT_USEC,
                                                .done = on_finished,
                                                .userdata = search}) < 0)
        log_search_cancel(model.slot);
}

static usec_t to_wall(usec_t usec) {
    return usec_sub(clock_wall(), usec_sub(clock_now(), usec));
}

void log_search_for_end(LogSearch **slot, const Entry *entry, const Container *container, const Instance *instance,
                        LoggedEnd *result, Callback done, void *userdata) {
    usec_t span = MIN(instance->run_usec, usec_add(entry->driver.pod->grace_usec, LOOK_BACK_USEC));
    usec_t exited = to_wall(instance->exited_usec);

    start((LogSearch){.slot = slot, .end = result, .done = done, .userdata = userdata}, entry,
          (NodeLogQuery){.container = container->name,
                         .id = instance->id,
                         .since_usec = usec_sub(exited, span),
                         .exited_usec = exited,
                         .is_stop_seen = instance->death.killer == KILLER_RUNTIME,
                         .has_probe = container_can_be_failed(container)});
}

void log_search_for_mount(LogSearch **slot, const Entry *entry, usec_t span_usec, char **result, Callback done,
                          void *userdata) {
    start((LogSearch){.slot = slot, .mount_error = result, .done = done, .userdata = userdata}, entry,
          (NodeLogQuery){.since_usec = usec_sub(clock_wall(), span_usec), .exited_usec = clock_wall()});
}
