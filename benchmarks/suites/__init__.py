"""A suite is a list of cases. A case takes the bench and yields rows; its docstring names it if it is skipped."""

from benchmarks.suites import (
    ab,
    agent,
    alerts,
    bisect,
    csit,
    culprits,
    dashboard,
    detection,
    findings,
    flame,
    formats,
    functions,
    gate,
    histories,
    ingest,
    mdl,
    profiles,
    python_api,
    releases,
    report,
    soak,
    startup,
)

SUITES = {
    "agent": agent.CASES,
    "startup": startup.CASES,
    "ingest": ingest.CASES,
    "formats": formats.CASES,
    "histories": histories.CASES,
    "csit": csit.CASES,
    "detection": detection.CASES,
    "mdl": mdl.CASES,
    "soak": soak.CASES,
    "gate": gate.CASES,
    "alerts": alerts.CASES,
    "bisect": bisect.CASES,
    "ab": ab.CASES,
    "profiles": profiles.CASES,
    "functions": functions.CASES,
    "flame": flame.CASES,
    "culprits": culprits.CASES,
    "python": python_api.CASES,
    "releases": releases.CASES,
    "findings": findings.CASES,
    "dashboard": dashboard.CASES,
    "report": report.CASES,
}

# These score on public data that a clone does not have, and are skipped without it. Every other case makes its inputs.
EXTRA_CASES = [detection.errors_in_real_noise, detection.steps_planted_in_real_histories, histories.real_history]
