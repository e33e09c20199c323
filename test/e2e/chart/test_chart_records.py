"""What the admission policy of the shared state lets one node's credentials store."""

from concurrent.futures import ThreadPoolExecutor

import pytest

from harness import ApiError, wait_for
from harness.api import Api
from harness.fleet import MANIFEST, RECORDS

KIB = 1024


def record(name="owner.shop.1f", text="{}", metadata=None, **fields):
    return {"apiVersion": "v1", "kind": "ConfigMap", "data": {"record": text}, **fields,
            "metadata": {"name": name, "labels": {"podmend.io/expires": "1"}, **(metadata or {})}}


@pytest.mark.full
def test_a_node_can_store_only_records_and_less_than_a_gibibyte(node):
    node.apply(MANIFEST)
    as_node = Api(node.rig, "node")

    def refusal(body, method="POST", path=RECORDS):
        try:
            as_node.request(method, path, body, dryRun="All")
        except ApiError as error:
            return str(error)
        return ""

    wait_for(lambda: "podmend-records" in refusal(record("junk")), "the policy to be in force")
    for body, words in [
        (record("owner.shop.xyz"), "name of one"),
        (record(text="x" * (128 * KIB + 1)), "at most 128 KiB"),
        (record(text="é" * (64 * KIB + 1)), "at most 128 KiB"),
        (record("cluster", "x" * (384 * KIB + 1)), "at most 128 KiB"),
        (record(data={"record": "", "more": ""}), "nothing else"),
        (record(binaryData={"more": "AAAA"}), "nothing else"),
        (record(immutable=True), "nothing else"),
        (record(metadata={"annotations": {"a": "b"}}), "no annotations"),
        (record(metadata={"labels": {"a": "b"}}), "no annotations"),
        (record(metadata={"finalizers": ["a.b/c"]}), "no annotations"),
    ]:
        assert words in refusal(body), body["metadata"]
    for name, size in ("owner.shop.1f", 1), ("turn.a-b.0", 1), ("doctor", 1), ("group.ml.ab", 128), ("cluster", 384):
        assert not refusal(record(name, "x" * size * KIB))

    as_node.post(RECORDS, record("group.ml.ab"))
    path, large = f"{RECORDS}/group.ml.ab", record("group.ml.ab", "x" * 384 * KIB)
    padding = {"manager": "m", "operation": "Update", "apiVersion": "v1", "fieldsType": "FieldsV1",
               "fieldsV1": {"f:data": {"f:" + "x" * KIB: {}}}}
    padded = record("group.ml.ab", metadata={"managedFields": [padding]})
    assert "managedFields" in refusal(padded, "PUT", path)
    assert "at most 128 KiB" in refusal(large, "PUT", path)
    node.kubectl("annotate", "namespace", "podmend", "podmend.io/large-records=group.ml.0 group.ml.ab")
    wait_for(lambda: not refusal(large, "PUT", path), "the named record to be allowed")
    assert refusal(record("group.ml.a", "x" * 384 * KIB))

    quota = node.api.get("/api/v1/namespaces/podmend/resourcequotas/podmend")["spec"]["hard"]["configmaps"]
    assert int(quota.replace("k", "000")) * (128 + 8) * KIB < KIB ** 3

    # Each of 5,000 nodes loses the race for one record, and the quota counts them all.
    def lose(_):
        with pytest.raises(ApiError) as lost:
            as_node.post(RECORDS, record("group.ml.ab"))
        return lost.value.status

    with ThreadPoolExecutor(20) as threads:
        assert set(threads.map(lose, range(5000))) == {409}
    as_node.post(RECORDS, record("cluster"))
