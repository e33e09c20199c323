#include "policy/checks/group-poll.h"

#include "policy/pass/member.h"

/* For the other members to do the same, and the disruption controller to count them. */
#define RECOUNT_USEC (2 * USEC_PER_SEC)

/* A budget with room for one pod passes the dry run of each. Once all are unready, it answers for all. */
CheckResult check_is_out_of_service(const Pass *pass, _unused_ const Candidate *candidate) {
    usec_t since = pass->history->member.unready_usec;

    if (since != 0 && pass->now >= since + RECOUNT_USEC)
        return check_passed();
    return check_asking("the group's members to show that they are not ready", since != 0 ? since + RECOUNT_USEC : 0);
}

CheckResult check_all_have_agreed(const Pass *pass, _unused_ const Candidate *candidate) {
    return member_is_condemned(pass) ? check_passed_until(member_condemned_until(pass))
                                     : check_asking("the other members of its group to agree", 0);
}
