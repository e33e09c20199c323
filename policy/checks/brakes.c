#include "policy/checks/brakes.h"

CheckResult check_namespace(const Pass *pass, _unused_ const Candidate *candidate) {
    return check_blocked_if(strv_glob(pass->facts->node.protected_namespaces, pass->pod->ref.namespace),
                            BLOCK_PROTECTED_NAMESPACE);
}

CheckResult check_cordon(const Pass *pass, _unused_ const Candidate *candidate) {
    return check_blocked_if(pass->policy->pause_when_cordoned && pass->facts->node.cordoned, BLOCK_CORDONED);
}

CheckResult check_pause(const Pass *pass, _unused_ const Candidate *candidate) {
    return check_blocked_if(pass->facts->node.paused, BLOCK_PAUSED);
}

CheckResult check_automatic_pause(const Pass *pass, _unused_ const Candidate *candidate) {
    return check_blocked_if(pass->facts->node.paused_automatic, BLOCK_PAUSED);
}

CheckResult check_due(_unused_ const Pass *pass, const Candidate *candidate) {
    return candidate->is_due ? check_passed() : check_waiting("the action to be due", 0);
}

CheckResult check_dry_run(const Pass *pass, _unused_ const Candidate *candidate) {
    return check_blocked_if(pass->policy->dry_run, BLOCK_DRY_RUN);
}

CheckResult check_state_is_writable(const Pass *pass, _unused_ const Candidate *candidate) {
    return check_blocked_if(!pass->facts->node.state_writable, BLOCK_STATE_UNWRITABLE);
}
