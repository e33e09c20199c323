"""The queries of the alerts and the dashboard, and their comparison with what the daemon exports."""

import json
import re

import yaml

from .rig import REPOSITORY

ALERTS = REPOSITORY / "packaging/alerts.yml"
DASHBOARD = json.loads((REPOSITORY / "packaging/dashboard.json").read_text())
GROUPS = {group["name"]: group["rules"] for group in yaml.safe_load(ALERTS.read_text())["groups"]}
# Prometheus adds these.
TARGET_LABELS = {"cluster", "job", "instance", "exported_namespace"}


def alert_queries():
    return [" ".join([rule["expr"], *rule["annotations"].values()]) for rules in GROUPS.values() for rule in rules]


def dashboard_queries():
    return [f"{target['expr']} {target.get('legendFormat', '')}"
            for panel in DASHBOARD["panels"] for target in panel["targets"]] + [
        variable["query"] for variable in DASHBOARD["templating"]["list"] if variable["type"] == "query"]


def exported_labels(exposition):
    """For each metric, the set of its (label, value)."""
    metrics = {}
    for name, labels in re.findall(r"(?m)^(\w+)(\{.*\})? ", exposition):
        metrics.setdefault(name, set()).update(re.findall(r'(\w+)="(.*?)"', labels))
    return metrics


def unknown_names(query, exported):
    """The metrics and labels in a query, and in its legend or summary, that the daemon does not export."""
    metrics = set(re.findall(r"podmend_\w+", query))
    assert metrics, query
    labels = re.findall(r'(\w+)(?:=~?|![=~])"', query) + re.findall(r"\{\{ ?(?:\$labels\.)?(\w+) ?\}\}", query)
    for names in re.findall(r"\b(?:by|on) \((.*?)\)", query) + re.findall(r"label_values\(.*, (\w+)\)", query):
        labels += names.split(", ")
    known = {label for metric in metrics for label, _ in exported.get(metric, ())}
    return (metrics - exported.keys()) | (set(labels) - known - TARGET_LABELS)


def unknown_values(query, exported):
    return {(label, value) for metric, matchers in re.findall(r"(podmend_\w+)\{(.*?)\}", query)
            for label, values in re.findall(r'(\w+)(?:=~?|![=~])"(.*?)"', matchers) if label not in TARGET_LABELS
            for value in values.split("|") if (label, value) not in exported[metric]}
