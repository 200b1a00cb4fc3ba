"""The files that `sweep` and `check` can write, and what shared files show."""

import os
from typing import TYPE_CHECKING, Any

import click

from harness_lab.cli.options import json_option, stacked
from harness_lab.cli.pages import html_option, page_options, write_page

if TYPE_CHECKING:
    from harness_lab.analysis.compare.comparison import Comparison
    from harness_lab.sweep.engine.results import Results
    from harness_lab.sweep.gate.baseline import Baseline
    from harness_lab.sweep.gate.verdict import GateVerdict


def _show_personal_data(context: click.Context, _option: click.Parameter, shows: bool) -> None:
    """The flag is short for the variable, for as long as the command runs."""
    if shows:
        from harness_lab.cli.report.masking import SHOW_VARIABLE

        before = os.environ.get(SHOW_VARIABLE, "")
        os.environ[SHOW_VARIABLE] = "1"
        context.call_on_close(lambda: os.environ.update({SHOW_VARIABLE: before}))


personal_data_option = click.option(
    "--show-personal-data",
    is_flag=True,
    expose_value=False,
    callback=_show_personal_data,
    help="In HTML, JUnit and Markdown, show e-mail addresses, cards, accounts and national ids.",
)
output_options = stacked(
    json_option,
    page_options,
    click.option("--junit", metavar="FILE", help="Write JUnit XML, a test case for each cell."),
    click.option("--markdown", metavar="FILE", help="Write a summary for a pull request."),
    click.option("--csv", metavar="FILE", help="Write the trials as a table."),
    personal_data_option,
)


comparison_options = stacked(
    json_option,
    html_option,
    click.option("--junit", metavar="FILE", help="Write JUnit XML, a failure for each incident."),
    click.option("--markdown", metavar="FILE", help="Write a summary for a pull request."),
    personal_data_option,
)


def write_comparison(
    result: "Comparison", files: dict[str, str | None], good: str, new: str, seconds: float
) -> None:
    """The files of `compare` and `replay`."""
    if path := files["json_file"]:
        result.save(path)
    if path := files["junit"]:
        from harness_lab.cli.report.comparison_files import write_junit

        write_junit(path, result, new, seconds)
    if path := files["markdown"]:
        from harness_lab.cli.report.comparison_files import write_markdown

        write_markdown(path, result, good, new)
    if path := files["html"]:
        from harness_lab.cli.report.html.comparison_page import write_comparison_page

        write_comparison_page(path, result, good, new)


def written(options: dict[str, Any]) -> list[str]:
    """A line that names the files, if there are any."""
    files = [options[name] for name in ("html", "json_file", "junit", "markdown", "csv")]
    return [f"Wrote {', '.join(filter(None, files))}"] if any(files) else []


def write_outputs(
    results: "Results",
    options: dict[str, Any],
    baseline: "Baseline | None" = None,
    comparison: "GateVerdict | None" = None,
) -> None:
    if options["json_file"]:
        results.save(options["json_file"])
    if options["junit"]:
        from harness_lab.cli.report.junit import write_junit

        write_junit(options["junit"], results, options["seconds"], baseline, comparison)
    if options["markdown"]:
        from harness_lab.cli.report.markdown import write_summary

        write_summary(options["markdown"], results, comparison)
    if options["csv"]:
        from harness_lab.cli.report.spreadsheet import write_csv

        write_csv(options["csv"], results)
    write_page(results, options, baseline, comparison)
