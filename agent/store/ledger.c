/* The names in these tables are format version 4, which reads versions 2 and 3 as they are. */
#include "agent/store/ledger.h"

#include "agent/base/fields.h"
#include "agent/base/file.h"
#include "agent/base/loop.h"
#include "policy/model/names.h"

static const Field epoch_fields[] = {
    FIELD("boot_id", Epoch, boot_id),
    FIELD("offset_usec", Epoch, offset_usec),
    FIELD("born_usec", Epoch, born_usec),
    {0},
};

static const Field limiter_fields[] = {
    FIELD("charges_lost_usec", DeleteLimiter, lost_usec),
    FIELD("upgraded", DeleteLimiter, is_upgraded),
    FIELD("upgraded_usec", DeleteLimiter, upgraded_usec),
    {0},
};

static const Field charge_fields[] = {
    FIELD("pod_uid", Charge, pod_uid),
    FIELD("owner_uid", Charge, owner_uid),
    FIELD("at_usec", Charge, at_usec),
    FIELD("streak", Charge, streak),
    {0},
};

static const Field replacement_fields[] = {
    FIELD("owner_uid", Replacement, owner_uid),
    FIELD("template_hash", Replacement, template_hash),
    FIELD("count", Replacement, count),
    FIELD("last_usec", Replacement, last_usec),
    FIELD("lasted_usec", Replacement, lasted_usec),
    FIELD("namespace", Replacement, namespace),
    FIELD("workload", Replacement, workload),
    FIELD("well_elsewhere_usec", Replacement, well_elsewhere_usec),
    {0},
};

static const Field ref_fields[] = {
    FIELD("namespace", PodRef, namespace),
    FIELD("name", PodRef, name),
    FIELD("uid", PodRef, uid),
    FIELD("runtime_uid", PodRef, runtime_uid),
    FIELD("owner_api_version", PodRef, owner_api_version),
    FIELD("owner_kind", PodRef, owner_kind),
    FIELD("owner_name", PodRef, owner_name),
    FIELD("owner_uid", PodRef, owner_uid),
    FIELD("template_hash", PodRef, template_hash),
    FIELD("deployment", PodRef, deployment),
    FIELD("knative_revision", PodRef, revision),
    FIELD("knative_revision_uid", PodRef, revision_uid),
    {0},
};

static const Field container_fields[] = {
    FIELD("name", ContainerHistory, name),
    FIELD("id", ContainerHistory, run.id),
    FIELD("sandbox_id", ContainerHistory, run.sandbox_id),
    FIELD("attempt", ContainerHistory, run.attempt),
    FIELD("created_at", ContainerHistory, run.created_at),
    FIELD("seen_usec", ContainerHistory, run.seen_usec),
    FIELD("only_created", ContainerHistory, run.only_created),
    FIELD("shown_running", ContainerHistory, run.shown.running),
    FIELD("shown_started", ContainerHistory, run.shown.started),
    FIELD("shown_ready", ContainerHistory, run.shown.ready),
    FIELD("exited", ContainerHistory, run.exited),
    FIELD("exit_code", ContainerHistory, run.exit_code),
    FIELD("exited_usec", ContainerHistory, run.exited_usec),
    WORD("expected_stop", stop_names, ContainerHistory, run.expected.stop),
    FIELD("expected_usec", ContainerHistory, run.expected.since_usec),
    FIELD("spec_known", ContainerHistory, spec.known),
    FIELD("image_hash", ContainerHistory, spec.image_hash),
    FIELD("size_hash", ContainerHistory, spec.size_hash),
    WORD("edit", stop_names, ContainerHistory, spec.change.stop),
    FIELD("edit_usec", ContainerHistory, spec.change.since_usec),
    FIELD("resizing", ContainerHistory, spec.resizing),
    FIELD("deferred_usec", ContainerHistory, spec.deferred_usec),
    FIELD("oom_id", ContainerHistory, oom.id),
    FIELD("oom_usec", ContainerHistory, oom.usec),
    WORD("oom_scope", oom_scope_names, ContainerHistory, oom.shortage.scope),
    FIELD("oom_memory_peak", ContainerHistory, oom.shortage.memory.peak),
    FIELD("oom_memory_limit", ContainerHistory, oom.shortage.memory.limit),
    WORD("oom_diagnosis", diagnosis_names, ContainerHistory, oom.diagnosis.kind),
    FIELD("oom_diagnosis_text", ContainerHistory, oom.diagnosis.text),
    FIELD("oom_is_new", ContainerHistory, oom.is_new),
    FIELD("oom_counted_usec", ContainerHistory, oom.counted_usec),
    WORD("oom_telling", notification_names, ContainerHistory, oom.notification),
    FIELD("memory_over_hash", ContainerHistory, memory.resting_hash),
    FIELD("memory_due_age_usec", ContainerHistory, memory.due_age_usec),
    FIELD("memory_proven_usec", ContainerHistory, memory.proven_usec),
    FIELD("memory_streak", ContainerHistory, memory.n_restarts),
    FIELD("memory_young_restarts", ContainerHistory, memory.n_young),
    FIELD("memory_leaks", ContainerHistory, memory.was_killed),
    ROW("restart_cause", causes, ContainerHistory, pending.cause),
    FIELD("restart_id", ContainerHistory, pending.id),
    FIELD("restart_due_usec", ContainerHistory, pending.due_usec),
    {0},
};

static const Field exit_fields[] = {
    FIELD("container", Exit, container),
    FIELD("id", Exit, id),
    FIELD("dead_sandbox", Exit, dead_sandbox),
    FIELD("create_error", Exit, create_error),
    FIELD("lacks_config", Exit, lacks_config),
    FIELD("attempt", Exit, attempt),
    FIELD("code", Exit, code),
    FIELD("ran", Exit, ran),
    FIELD("oom", Exit, oom),
    FIELD("witnessed", Exit, witnessed),
    FIELD("spontaneous", Exit, spontaneous),
    FIELD("signal", Exit, signal),
    FIELD("child", Exit, child),
    WORD("killer", killer_names, Exit, killer),
    FIELD("sender", Exit, sender),
    WORD("oom_scope", oom_scope_names, Exit, oom_scope),
    FIELD("memory_peak", Exit, memory.peak),
    FIELD("memory_limit", Exit, memory.limit),
    FIELD("usec", Exit, usec),
    FIELD("latest_usec", Exit, latest_usec),
    FIELD("run_usec", Exit, run_usec),
    FIELD("seen_usec", Exit, seen_usec),
    FIELD("counted_usec", Exit, counted_usec),
    WORD("diagnosis", diagnosis_names, Exit, diagnosis.kind),
    FIELD("diagnosis_text", Exit, diagnosis.text),
    FIELD("awaits_diagnosis", Exit, awaits_diagnosis),
    WORD("stop", stop_names, Exit, stop),
    WORD("standing", certainty_names, Exit, certainty),
    WORD("reported", verdict_names, Exit, reported),
    WORD("telling", notification_names, Exit, notification),
    FIELD("settled", Exit, settled),
    {0},
};

static const Field target_fields[] = {
    FIELD("name", Target, name),
    FIELD("id", Target, id),
    FIELD("kill_usec", Target, kill_usec),
    {0},
};

static const Field history_fields[] = {
    FIELD("revision", History, revision),
    FIELD("counts_from_usec", History, counts_from_usec),
    FIELD("pod_version", History, versions.saved),
    FIELD("risk_reported", History, risk_reported),
    FIELD("on_trial", History, is_on_trial),
    FIELD("sandbox_id", History, sandbox.id),
    WORD("sandbox_expected_stop", stop_names, History, sandbox.expected.stop),
    FIELD("sandbox_expected_usec", History, sandbox.expected.since_usec),
    FIELD("older_failures", History, exits.older.n_failures),
    ROW("trouble", causes, History, exits.older.trouble.cause),
    FIELD("trouble_usec", History, exits.older.trouble.usec),
    FIELD("failing_since_usec", History, exits.older.failing_since_usec),
    FIELD("limit_since_usec", History, exits.older.limit_since_usec),
    FIELD("limit_count", History, exits.older.limit.count),
    FIELD("limit_span_usec", History, exits.older.limit.span_usec),
    FIELD("ooms", History, ooms.n),
    FIELD("oom_since_usec", History, ooms.since_usec),
    FIELD("oom_last_usec", History, ooms.last_usec),
    FIELD("healthy", History, health.healthy),
    FIELD("was_healthy", History, health.was_healthy),
    FIELD("ready_since_usec", History, health.ready_since_usec),
    FIELD("unhealthy_since_usec", History, health.unhealthy_since_usec),
    FIELD("covered_since_usec", History, health.covered_since_usec),
    FIELD("start_span_usec", History, health.start_span_usec),
    ROW("overdue", causes, History, health.overdue),
    FIELD("waited_for_image", History, health.waited_for_image),
    FIELD("shown_ready", History, health.shown_ready),
    FIELD("shown_stamp", History, health.shown_stamp),
    FIELD("shown_usec", History, health.shown_usec),
    FIELD("gate_reported", History, foreign_gate.reported),
    FIELD("released_usec", History, saved_logs.released_usec),
    FIELD("open_token_hash", History, saved_logs.open_token_hash),
    FIELD("may_be_released", History, saved_logs.may_be_released),
    FIELD("admitted", History, admission.admitted),
    FIELD("admitted_labels_known", History, admission.labels_known),
    FIELD("admitted_labels", History, admission.labels),
    FIELD("drift_since_usec", History, admission.drift_since_usec),
    FIELD("seen", History, requests.seen),
    FIELD("restart_done", History, requests.restart_done),
    FIELD("release_exempt", History, requests.release_exempt),
    FIELD("complaints_hash", History, requests.complaints_hash),
    WORD("release_state", release_state_names, History, release.state),
    FIELD("release_token", History, release.token),
    WORD("release_answer", release_answer_names, History, release.answer),
    FIELD("group", History, member.group),
    FIELD("group_former", History, member.former_group),
    FIELD("group_is_missing", History, member.is_stray),
    FIELD("group_new", History, member.is_new),
    FIELD("group_ran_usec", History, member.ran_usec),
    FIELD("generation_known", History, member.has_generation),
    FIELD("generation", History, member.generation),
    FIELD("generation_was_ready", History, member.was_ready),
    FIELD("generation_since_usec", History, member.since_usec),
    FIELD("generation_behind_usec", History, member.behind_usec),
    FIELD("generation_down_usec", History, member.down_usec),
    FIELD("incident", History, member.incident_stamp),
    FIELD("incident_heard_usec", History, member.heard_usec),
    FIELD("incident_agreed", History, member.has_agreed),
    FIELD("incident_reported", History, member.has_reported),
    WORD("restart_state", restart_state_names, History, restart.state),
    ROW("restart_cause", causes, History, restart.cause),
    FIELD("restart_rule", History, restart.origin),
    FIELD("restart_token", History, restart.token),
    FIELD("restart_detail", History, restart.detail),
    FIELD("restart_began_usec", History, restart.began_usec),
    FIELD("restart_was_unhealthy", History, restart.was_unhealthy),
    FIELD("restart_stopped_usec", History, restart.stopped_usec),
    FIELD("restart_streak", History, spacing.streak),
    FIELD("restarted_usec", History, spacing.last_usec),
    FIELD("hurried_restarts", History, spacing.n_hurried),
    FIELD("memory_restarted_usec", History, turn.began_usec),
    FIELD("turn_is_shared", History, turn.is_shared),
    WORD("recycle_state", recycle_state_names, History, recycle.state),
    ROW("recycle_cause", causes, History, recycle.cause),
    FIELD("recycle_rule", History, recycle.origin),
    FIELD("recycle_token", History, recycle.token),
    FIELD("recycle_began_usec", History, recycle.began_usec),
    FIELD("recycle_sandbox_id", History, recycle.sandbox_id),
    FIELD("recycle_runs", History, recycle.runs),
    FIELD("recycle_kept", History, recycle.kept),
    FIELD("recycle_upsets", History, upsets.n),
    FIELD("recycle_retry_usec", History, upsets.retry_usec),
    FIELD("tenancy_usec", History, tenancy_usec),
    FIELD("brief_tenancies", History, n_brief_tenancies),
    FIELD("doubt_token", History, doubt.token),
    FIELD("doubt", History, doubt.why),
    ROW("rule_doubt_cause", causes, History, doubt.cause),
    FIELD("rule_doubt_rule", History, doubt.origin),
    FIELD("rule_doubt", History, doubt.rule_why),
    ROW("eviction_cause", causes, History, eviction.cause),
    FIELD("eviction_rule", History, eviction.origin),
    FIELD("eviction_detail", History, eviction.detail),
    FIELD("eviction_recorded_usec", History, eviction.recorded_usec),
    FIELD("deleted", History, deletion.accepted),
    FIELD("terminating_usec", History, deletion.terminating_usec),
    FIELD("stuck_reported", History, deletion.is_reported_stuck),
    FIELD("eviction_refused", History, deletion.refused),
    FIELD("eviction_tries", History, deletion.n_tries),
    FIELD("eviction_retry_usec", History, deletion.retry_usec),
    FIELD("eviction_pod_age_usec", History, eviction.pod_age_usec),
    ROW("delete_block", blocks, History, reported.deletion.block),
    ROW("delete_block_cause", causes, History, reported.deletion.cause),
    FIELD("delete_block_usec", History, reported.deletion.since_usec),
    ROW("restart_block", blocks, History, reported.restart.block),
    ROW("restart_block_cause", causes, History, reported.restart.cause),
    FIELD("restart_block_usec", History, reported.restart.since_usec),
    {0},
};

cJSON *ledger_encode_node(const Epoch *epoch, const DeleteLimiter *limiter) {
    cJSON *json = fields_encode(fields_encode(cJSON_CreateObject(), epoch_fields, epoch), limiter_fields, limiter);
    cJSON *charges = cJSON_AddArrayToObject(json, "charges");
    cJSON *replacements = cJSON_AddArrayToObject(json, "replacements");

    FOREACH(replacement, limiter->replacements.items, limiter->replacements.n)
        fields_encode(json_append_object(replacements), replacement_fields, replacement);
    FOREACH(charge, limiter->charges, limiter->n_charges)
        fields_encode(json_append_object(charges), charge_fields, charge);
    return json;
}

int ledger_decode_node(const cJSON *json, Epoch *epoch, DeleteLimiter *limiter, Error *error) {
    if (fields_decode(json, epoch_fields, epoch, error) < 0 || fields_decode(json, limiter_fields, limiter, error) < 0)
        return -EBADMSG;
    JSON_FOREACH(item, json_get(json, "charges")) {
        Charge *charge = APPEND(limiter->charges, limiter->n_charges);

        if (fields_decode(item, charge_fields, charge, error) < 0)
            return -EBADMSG;
    }
    JSON_FOREACH(item, json_get(json, "replacements"))
        if (fields_decode(item, replacement_fields, APPEND(limiter->replacements.items, limiter->replacements.n),
                          error) < 0)
            return -EBADMSG;
    return epoch->born_usec != 0 ? 0 : error_set(error, -EBADMSG, "the field born_usec is missing");
}

cJSON *ledger_encode_pod(const PodRef *ref, const History *history) {
    cJSON *json = fields_encode(fields_encode(cJSON_CreateObject(), ref_fields, ref), history_fields, history);
    cJSON *containers = cJSON_AddArrayToObject(json, "containers");
    cJSON *exits = cJSON_AddArrayToObject(json, "exits");
    cJSON *targets = cJSON_AddArrayToObject(json, "restart_targets");

    FOREACH(container, history->containers, history->n_containers)
        fields_encode(json_append_object(containers), container_fields, container);
    FOREACH(exit, history->exits.items, history->exits.n)
        fields_encode(json_append_object(exits), exit_fields, exit);
    FOREACH(target, history->restart.targets, history->restart.n_targets)
        fields_encode(json_append_object(targets), target_fields, target);
    return json;
}

int ledger_decode_pod(const cJSON *json, PodRef *ref, History *history, Error *error) {
    if (fields_decode(json, ref_fields, ref, error) < 0 || fields_decode(json, history_fields, history, error) < 0)
        return -EBADMSG;
    if (!object_name_is_valid(ref->namespace) || !object_name_is_valid(ref->name) || !object_uid_is_valid(ref->uid) ||
        !object_uid_is_valid(ref->runtime_uid))
        return error_set(error, -EBADMSG, "it does not name a pod");

    JSON_FOREACH(item, json_get(json, "containers")) {
        ContainerHistory *container = APPEND(history->containers, history->n_containers);

        if (fields_decode(item, container_fields, container, error) < 0 || !container->name)
            return error_set(error, -EBADMSG, "a container is malformed");
    }
    JSON_FOREACH(item, json_get(json, "exits"))
        if (history->exits.n == EXITS_MAX ||
            fields_decode(item, exit_fields, APPEND(history->exits.items, history->exits.n), error) < 0)
            return error_set(error, -EBADMSG, "an exit is malformed, or there are too many");
    JSON_FOREACH(item, json_get(json, "restart_targets")) {
        Target *target = APPEND(history->restart.targets, history->restart.n_targets);

        if (fields_decode(item, target_fields, target, error) < 0 || !target->name || !target->id)
            return error_set(error, -EBADMSG, "the target of a restart is malformed");
    }
    history_resume(history);
    return 0;
}

void ledger_stamp(cJSON *json, const char *boot_id, usec_t now) {
    json_add_string(json, "written_boot_id", boot_id);
    json_add_int(json, "written_usec", (int64_t)now);
}

const char *ledger_stamp_boot_id(const cJSON *json) {
    return json_string(json, "written_boot_id");
}

usec_t ledger_stamp_usec(const cJSON *json) {
    return (usec_t)MAX(json_int(json, "written_usec", 0), 0);
}

/* A static pod's UID comes from an annotation of its mirror, which anyone may claim, so its name is part of the key. */
char *ledger_pod_file(const PodRef *ref) {
    if (streq(ref->uid, ref->runtime_uid))
        return xasprintf(LEDGER_PODS_DIR "/%s", ref->uid);

    _cleanup_free_ char *name = xasprintf("%s/%s", ref->namespace, ref->name);
    return xasprintf(LEDGER_PODS_DIR "/static-%s-%" PRIx64, ref->runtime_uid, string_hash(name));
}

static int read_pod_file(const char *path, PodRef *ref, History *history, Error *error) {
    _cleanup_json_ cJSON *json = NULL;

    int r = record_read(path, &json, error);
    if (r >= 0)
        r = ledger_decode_pod(json, ref, history, error);
    if (r >= 0 && !streq(ledger_stamp_boot_id(json), clock_boot_id()))
        history_note_reboot(history, ledger_stamp_usec(json));
    return r;
}

int ledger_read_pod(const char *directory, const PodRef *ref, History *history, Error *error) {
    _cleanup_free_ char *file = ledger_pod_file(ref), *path = xasprintf("%s/%s", directory, file);
    _cleanup_(pod_ref_done) PodRef stored = {0};

    return read_pod_file(path, &stored, history, error);
}

int ledger_visit(const char *directory, LedgerVisitor visit, void *userdata, Error *error) {
    _cleanup_free_ char *pods = xasprintf("%s/" LEDGER_PODS_DIR, directory);
    _cleanup_(strv_done) Strv names = {0};

    int r = directory_list(pods, &names, error);
    FOREACH(name, names.items, names.n) {
        _cleanup_free_ char *path = xasprintf("%s/%s", pods, *name);
        _cleanup_(history_done) History history = {0};
        _cleanup_(pod_ref_done) PodRef ref = {0};

        if (read_pod_file(path, &ref, &history, &(Error){0}) >= 0)
            visit(userdata, &ref, &history);
    }
    return r == -ENOENT ? 0 : r;
}
