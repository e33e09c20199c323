"""A release ends a member's part in its group's incident."""

import pytest

from harness import deployment, wait_for
from harness.fleet import accepted, spread, wait_at_rest
from harness.groups import explained, incidents, set_up
from harness.pool import POOL_POLICY, pooled, release, wait_outcome
from harness.recovery import said

pytestmark = pytest.mark.full

WAITING_DELETION = f"{POOL_POLICY}GroupBy=app\nRecovery=DeleteGroup\nDeleteDelaySec=30s\n"
# After its first run in a pod, it is never ready again.
ONCE = {"script": "mkdir /disk/used && touch /tmp/ready; exec sleep 9999",
        "app": {"readinessProbe": {"exec": {"command": ["test", "-e", "/tmp/ready"]}, "periodSeconds": 1}}}


@pytest.mark.parametrize("who", ["itself", "a peer"])
def test_a_deletion_that_waits_spares_a_member_that_is_released_meanwhile(cluster, who):
    set_up(cluster, WAITING_DELETION)
    pool = cluster.create(deployment("pool", replicas=2, **pooled(**ONCE, **spread("pool"))))
    failed, peer = members = pool.wait_pods(2, ready=True)
    wait_at_rest(members)
    failed.kill()
    wait_for(lambda: [step for step in explained(failed)["next"] if step["what"] == "delete"], "a deletion to wait")

    released = failed if who == "itself" else peer
    assert wait_outcome(released, release(released)) == "Cleaned"
    container = released.container_id()
    if released is peer:
        wait_for(lambda: incidents(cluster) and said(failed, "Restarted"), "the group's incident to end")
    else:
        assert not [step for each in members for step in explained(each)["next"] if step["what"] == "delete"]
    wait_at_rest([released])
    assert released.container_id() == container and released.ready() and not accepted(cluster)
