#include "agent/cli/doctor/doctor.h"

#include "agent/hold/survey.h"

#define DROP_IN "the drop-in kubelet.service.d/podmend.conf, from /usr/lib/systemd/system or /etc/systemd/system"

static void check_drop_in(Doctor *doctor, KubeletUnit *kubelet) {
    Error error;
    int r = kubelet_unit_read(doctor->config, kubelet, &error);

    if (r < 0)
        doctor_note(doctor, "kubelet-drop-in", FINDING_WARNING,
                    "Make sure that the unit that starts the kubelet has " DROP_IN ".", "HoldLabels=yes, but %s",
                    error.message);
    else if (!kubelet->runs_hold)
        doctor_note(doctor, "kubelet-drop-in", FINDING_FAILED,
                    "Give that unit " DROP_IN ", and run "
                    "`systemctl daemon-reload`. If it has it, look in `systemctl cat` for a later drop-in with an "
                    "empty ExecStartPre=.",
                    "HoldLabels=yes, but %s does not run `podmend hold-labels` before it starts", kubelet->name);
    else
        doctor_note(doctor, "kubelet-drop-in", FINDING_OK, NULL, "%s runs `podmend hold-labels`", kubelet->name);
}

/* Makes the hold's requests, with a patch that changes no label. */
static int try_dry_run(Survey *survey, const Config *config, Api *api, Error *error) {
    usec_t deadline_usec = clock_monotonic() + DOCTOR_TIMEOUT_USEC;

    int r = survey_fetch_node(survey, api, deadline_usec, error);
    if (r >= 0)
        r = survey_fetch_pods(survey, api, deadline_usec, error);
    if (r < 0)
        return r;

    DryRun run = {api, survey->node, &survey->node->labels, config->hold_cordon, time_left(deadline_usec)};
    return dry_run_call(&survey->dry_runs, &run, error);
}

void doctor_check_hold(Doctor *doctor) {
    _cleanup_(api_freep) Api *api = api_new_for_holds(doctor->config);
    _cleanup_(survey_done) Survey survey = {0};
    Error error;

    check_drop_in(doctor, &survey.kubelet);

    int r = try_dry_run(&survey, doctor->config, api, &error);
    const char *refusal = hold_trials_refusal(&survey.dry_runs.trials);

    if (r < 0 || refusal)
        doctor_note(doctor, "label-hold", FINDING_FAILED,
                    "The identity of HoldKubeconfig=, or else the kubelet's, must be able to list the node's pods and "
                    "to get and patch its Node. Admission webhooks and policies must let that patch pass.",
                    "no label hold can be made: %s", string_or(refusal, error.message));
    else if (kubelet_unit_serves(&survey.kubelet, api_server_address(api)))
        doctor_note(
            doctor, "label-hold", FINDING_FAILED,
            "Set HoldKubeconfig= to a copy of the kubelet's kubeconfig with the address of another control-plane "
            "node, or of a load balancer that stays up.",
            "no label hold can be made: the API server's address, %s, stops with %s", api_server_address(api),
            survey.kubelet.name);
    else
        doctor_note(doctor, "label-hold", FINDING_OK, NULL, "a dry run of the Node's patch passes at %s",
                    api_server_address(api));
}
