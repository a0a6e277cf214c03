"""The commands that print measurements, telemetry and changes."""

import typer

from benchlake.commands.options import LakeUrl, OutputFile, OutputFormat, Since, Unconfirmed, Until, Where

app = typer.Typer()


@app.command()
def export(
    lake: LakeUrl = None,
    where: Where = None,
    since: Since = None,
    until: Until = None,
    form: OutputFormat = None,
    output: OutputFile = None,
) -> None:
    """List measurements. A failed test is one row without a value."""
    from benchlake.commands.question import ask
    from benchlake.commands.writing import write_rows
    from benchlake.etl.queries.measurements import export_batches

    asked = ask(lake, where, since, until)
    shown = ("job", "build", "testbed", "test_id", "start_time", "passed", "metric", "value", "unit", "message")
    write_rows(export_batches(asked.snapshot, asked.selection), form, output, shown)


@app.command()
def telemetry(
    lake: LakeUrl = None,
    where: Where = None,
    since: Since = None,
    until: Until = None,
    form: OutputFormat = None,
    output: OutputFile = None,
) -> None:
    """List telemetry samples. `metric` may name one, such as vpp.runtime.clocks."""
    from benchlake.commands.question import ask
    from benchlake.commands.writing import write_rows
    from benchlake.etl.queries.telemetry.samples import telemetry_batches

    asked = ask(lake, where, since, until, open_keys=("metric",))
    shown = ("job", "build", "test_id", "hook", "rate", "thread_name", "metric", "node_name", "value")
    write_rows(telemetry_batches(asked.lake, asked.snapshot, asked.selection), form, output, shown)


@app.command()
def changes(
    lake: LakeUrl = None,
    where: Where = None,
    since: Since = None,
    until: Until = None,
    unconfirmed: Unconfirmed = False,
    form: OutputFormat = None,
    output: OutputFile = None,
) -> None:
    """List the steps found in each series."""
    from benchlake.commands.question import ask
    from benchlake.commands.writing import write_rows
    from benchlake.etl.queries.trends import changes

    asked = ask(lake, where, since, until)
    shown = ("start_time", "direction", "change_percent", "testbed", "metric", "test_id")
    found = changes.changes(asked.snapshot, asked.selection, unconfirmed=unconfirmed)
    write_rows(found, form, output, (*shown, "confirmed") if unconfirmed else shown)
