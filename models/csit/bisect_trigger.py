"""The Gerrit comment that starts CSIT's bisect job."""

import re

import polars as pl

_PLAIN_TAG = re.compile(r"[a-z0-9][a-z0-9_.-]*")
"""The words that may go into a Gerrit comment as they are."""


def trigger_comment(results: pl.DataFrame, good_commit: str) -> str | None:
    """The comment that bisects the first of these results' tests that CSIT can bisect. `tags` is a list here."""
    is_csit = (pl.col("dut") == "vpp") & pl.col("job").cast(pl.String).str.starts_with("csit-")
    # MRR takes seconds where a search takes minutes, at every step of the bisection.
    for result in results.filter(is_csit).sort(pl.col("test_type") != "mrr", maintain_order=True).iter_rows(named=True):
        tags = [tag.lower() for tag in result["tags"] or ()]
        nic = next((tag for tag in tags if tag.startswith("nic_")), None)
        driver = next((tag for tag in tags if tag.startswith("drv_")), None)
        chosen = [result["test_type"], nic, driver, result["cores"], result["frame_size"], result["test"]]
        if all(_PLAIN_TAG.fullmatch(word or "") for word in (*chosen, result["testbed"])):
            return f"gha-run csit-vpp-{result['testbed']} bisecttest {good_commit} {'AND'.join(map(str, chosen))}"
    return None
