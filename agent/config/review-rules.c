/* Rules whose conditions keep them from ever deciding. */
#include "agent/config/review.h"
#include "agent/config/scope.h"

/* The ways in which a run can end, whatever its container and the scope of its OOM kill. */
enum {
    ENDING_FIRST_SIGNAL = EXIT_CODE_MAX + 1, /* those before it are the exit codes */
    ENDING_UNKNOWN = ENDING_FIRST_SIGNAL + SIGNAL_MAX,
    ENDING_SURVIVED,
    N_ENDINGS,
};

typedef struct Coverage {
    const PolicySection *section;
    bool endings[N_ENDINGS];
} Coverage;

static RuleSubject ending_subject(unsigned ending) {
    RuleSubject subject = {.code = EXIT_CODE_UNKNOWN, .oom_scope = OOM_SCOPE_CONTAINER};

    if (ending < ENDING_FIRST_SIGNAL)
        subject.code = ending;
    else if (ending < ENDING_UNKNOWN) {
        subject.signal = ending - ENDING_FIRST_SIGNAL + 1;
        subject.code = EXIT_CODE_OF_SIGNAL((int64_t)subject.signal);
    }
    subject.survived = ending == ENDING_SURVIVED;
    return subject;
}

static bool names_oom(const Rule *rule) {
    for (DiagnosisKind kind = 1; kind < N_DIAGNOSES; kind++)
        if (diagnosis_is_of_oom(kind) && rule->diagnoses & 1U << (kind - 1))
            return true;
    return false;
}

/* No flags stand for all. */
static bool flags_include(uint32_t outer, uint32_t inner) {
    return outer == 0 || (inner != 0 && (inner & ~outer) == 0);
}

static Coverage coverage_of(const PolicySection *section) {
    const Rule *rule = &section->rule;
    Rule by_ending = {.exit_codes = rule->exit_codes,
                      .signals = rule->signals,
                      .oom_scopes = rule->oom_scopes != 0 || names_oom(rule) ? UINT32_MAX : 0};
    Coverage coverage = {.section = section};

    for (unsigned ending = 0; ending < N_ENDINGS; ending++) {
        RuleSubject subject = ending_subject(ending);

        coverage.endings[ending] = rule_covers(&by_ending, &subject);
    }
    return coverage;
}

/* The conditions that no exit can meet, or NULL. */
static const char *find_contradiction(const Coverage *coverage) {
    const Rule *rule = &coverage->section->rule;

    if (!globs_may_overlap(&rule->containers, &rule->containers))
        return "the words of Containers= exclude each other";
    if (rule->oom_scopes != 0 && rule->diagnoses != 0 && !names_oom(rule))
        return "OOMScope= and Diagnosis= must both hold, and an OOM kill gets none of these diagnoses";
    if (memchr(coverage->endings, true, N_ENDINGS))
        return NULL;
    if (rule->signals == 0)
        return "the words of ExitCodes= exclude each other";
    return "ExitCodes= and Signals= must both hold, and signal n gives the code 128 + n; for either, write two rules";
}

static bool covers_all_of(const Coverage *later, const Coverage *earlier) {
    const Rule *outer = &later->section->rule, *inner = &earlier->section->rule;

    if (later->section->is_shadow && !earlier->section->is_shadow)
        return false;
    if (!flags_include(outer->oom_scopes, inner->oom_scopes) || !flags_include(outer->diagnoses, inner->diagnoses))
        return false;
    /* The loss of a sandbox is covered only by a rule without Containers=. */
    if (outer->containers.n > 0 && inner->containers.n == 0 && earlier->endings[ENDING_UNKNOWN])
        return false;
    for (unsigned ending = 0; ending < N_ENDINGS; ending++)
        if (earlier->endings[ending] && !later->endings[ending])
            return false;
    return scope_includes(later->section, earlier->section) && globs_include(&outer->containers, &inner->containers);
}

static void review_rule(const Coverage *coverage, const Coverage *end, Flaws *warnings) {
    const char *origin = coverage->section->origin, *contradiction = find_contradiction(coverage);

    if (contradiction) {
        flaws_add(warnings, origin, "this [Rule] never decides: %s", contradiction);
        return;
    }
    for (const Coverage *later = coverage + 1; later < end; later++)
        if (covers_all_of(later, coverage)) {
            flaws_add(warnings, origin,
                      "this [Rule] never decides: the one at %s covers all that it does, and the last rule wins",
                      later->section->origin);
            return;
        }
}

void review_rules(Config *config) {
    _cleanup_free_ Coverage *coverages = NULL;
    size_t n = 0;

    FOREACH(section, config->sections, config->n_sections)
        if (section->is_rule)
            *APPEND(coverages, n) = coverage_of(section);
    FOREACH(coverage, coverages, n)
        review_rule(coverage, coverages + n, &config->warnings);
}
