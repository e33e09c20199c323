"""The meter's sums, on a clock that the test moves."""

from meter import Json, Meter


def endpoints(*ready: bool) -> Json:
    return {"metadata": {"name": "web-1"},
            "endpoints": [{"addresses": [f"10.0.0.{number}"], "conditions": {"ready": each}}
                          for number, each in enumerate(ready)]}


def test_replica_seconds_count_from_the_start_and_a_surplus_repays_none() -> None:
    now = 0
    meter = Meter(lambda: now)
    now = 100
    meter.see_slice(endpoints(True, False, False), False)
    meter.want(3)
    now = 110
    meter.see_slice(endpoints(True, True, True, True), False)
    now = 150
    assert meter.lost_seconds() == 20
    meter.want(5)
    now = 157
    assert meter.lost_seconds() == 27


def test_a_refusal_by_the_crashed_replica_is_only_a_failure() -> None:
    meter = Meter()
    meter.crashed.add("10.0.0.1")
    for address in "10.0.0.1", "10.0.0.2", None:
        meter.see_request(address, succeeded=False, refused=True)
    meter.see_request("10.0.0.3", succeeded=True, refused=False)
    assert (meter.requests, meter.failed, meter.refused) == (4, 3, 2)
