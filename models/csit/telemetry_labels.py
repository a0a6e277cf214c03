"""The labels that CSIT puts on telemetry samples."""

LABELS = ("hostname", "hook", "rate", "node_name", "thread_id", "thread_name", "state", "thread_lcore")
"""Each has a column in the lake. `hook` tells the VPP instances of a host apart, and `rate` names the offered load."""

_EARLY_SPELLINGS = {"host": "hostname", "oload": "rate", "name": "node_name"}


def respell_early_labels(labels: dict[str, str]) -> None:
    """Give the labels of CSIT's early files their present names, in place."""
    for early, name in _EARLY_SPELLINGS.items():
        if early in labels and name not in labels:
            labels[name] = labels.pop(early)
