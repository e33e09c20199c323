"""podmend's matcher against the real kubelet, on seeded random selectors."""

import collections
import json
import random

import pytest

from harness import ApiError, wait_for
from harness.holding import affinity, expression, label_for_kubelet, parked, preflight, verdict

N_PODS = 300
LABELS = {"word": "a", "empty": "", "five": "5", "padded": "007", "max": "9223372036854775807",
          "over": "9223372036854775808", "float": "1e3", "example.com/Mixed_Case": "A.b"}
KEYS = [*LABELS, "missing", "Word", "example.com/missing"]
NUMBERS = ["0", "4", "5", "6", "7", "08", "-1", "+4", "1_0", "0x10", "1.5", "", "9223372036854775806",
           "9223372036854775807", "9223372036854775808"]
WORDS = [*LABELS.values(), "A", "b", "7"]


def random_expression(rng):
    key, operator = rng.choice(KEYS), rng.choice(["In", "NotIn", "Exists", "DoesNotExist", "Gt", "Lt"])
    if operator in ("Gt", "Lt"):
        return expression(rng.choice([key, "five", "padded"]), operator, rng.choice(NUMBERS))
    if operator in ("In", "NotIn"):
        values = [*WORDS, "not valid", *[LABELS.get(key, "a")] * 4]
        return expression(key, operator, *rng.choices(values, k=rng.randint(1, 3)))
    return expression(key, operator)


def random_term(rng, node_name):
    term = {"matchExpressions": [random_expression(rng) for _ in range(rng.choice([0, 1, 1, 1, 2, 2, 3]))]}
    if rng.random() < 0.25:
        term["matchFields"] = [expression("metadata.name", rng.choice(["In", "NotIn"]), rng.choice([node_name, "x"]))]
    return term


def random_spec(rng, node_name):
    spec = {}
    if rng.random() < 0.3:
        spec["nodeSelector"] = {key: LABELS.get(key, "") if rng.random() < 0.8 else rng.choice(WORDS)
                                for key in rng.sample(KEYS, rng.randint(0, 2))}
    if rng.random() < 0.9:
        spec["affinity"] = affinity(*(random_term(rng, node_name) for _ in range(rng.randint(1, 3))))
    elif rng.random() < 0.5:
        spec["affinity"] = {"nodeAffinity": {"preferredDuringSchedulingIgnoredDuringExecution": [
            {"weight": 1, "preference": {"matchExpressions": [expression("missing", "Exists")]}}]}}
    return spec


@pytest.mark.full
def test_the_matcher_agrees_with_the_kubelet(node):
    rng, path, created = random.Random(20240501), f"/api/v1/namespaces/{node.namespace}/pods", {}
    label_for_kubelet(node, LABELS)
    while len(created) < N_PODS:
        name = f"p{len(created)}"
        try:
            created[name] = node.api.post(path, parked(node, name, **random_spec(rng, node.name)))
        except ApiError as error:
            # Which malformed selectors get as far as the kubelet depends on the version.
            assert error.status == 422 and "ffinity" in str(error), error

    def verdicts():
        found = {data["metadata"]["name"]: verdict(data) for data in node.api.list(path)}
        return all(found[name] for name in created) and found

    kubelets = wait_for(verdicts, "the kubelet to judge every pod", timeout=400, interval=2)
    node.api.delete(path, gracePeriodSeconds=0)
    counts = collections.Counter(kubelets.values())
    assert set(counts) == {"admitted", "NodeAffinity"} and min(counts.values()) > N_PODS / 4, counts

    # As they were created, since preflight leaves out pods that have failed.
    node.write("/run/pods.json", json.dumps({"kind": "List", "items": list(created.values())}))
    node.write("/run/node.json", json.dumps(node.object.get()))
    _, ours = preflight(node, "--node", "/run/node.json", "--pods", "/run/pods.json")
    assert [(kubelets[name], data["spec"].get("nodeSelector"), data["spec"].get("affinity"))
            for name, data in created.items() if ours[name][0] != (kubelets[name] == "admitted")] == []
