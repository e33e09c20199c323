#include "agent/hold/lost.h"

#include "agent/base/journal.h"
#include "agent/store/ledger.h"

typedef struct Loss {
    const char *reason, *why;
} Loss;

static void report_pod(const PodRef *pod, const Loss *loss) {
    _cleanup_free_ char *message = xasprintf("No label hold saves the pod: %s.", loss->why);

    journal_notice(pod, &(Notice){.event = EVENT_HOLD_FAILED, .reason = loss->reason, .message = message}, NULL);
}

void holder_report_lost(Holder *holder) {
    const Survey *survey = &holder->survey;

    for (AdmissionForecast forecast = FORECAST_HELD + 1; forecast < N_FORECASTS; forecast++) {
        _cleanup_free_ char *why = survey_explain(survey, forecast);
        _cleanup_(strv_done) Strv lost = {0};

        FOREACH(each, survey->pods, survey->n_pods)
            if (each->forecast == forecast) {
                report_pod(&each->pod->ref, &(Loss){forecast_names[forecast], why});
                strv_push(&lost, each->title);
            }
        if (lost.n == 0)
            continue;

        _cleanup_free_ char *pods = name_some_pods(&lost);
        _cleanup_free_ char *message =
            xasprintf("No hold saves %s: %s%s.", pods, lost.n > 1 ? "in each case " : "", why);
        holder_add_event(holder, EVENT_HOLD_FAILED, forecast_names[forecast], message);
    }
}

static void report_if_drifted(void *loss, const PodRef *pod, const History *history) {
    if (history->admission.drift_since_usec != 0)
        report_pod(pod, loss);
}

void holder_report_drifted(const char *reason, const char *why) {
    (void)ledger_visit(STATE_DIR, report_if_drifted, &(Loss){reason, why}, &(Error){0});
}
