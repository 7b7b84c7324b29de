"""Checks that every view and export runs, and that the commands which they suggest do."""

import json
import re
from collections.abc import Iterator

from survey.shell import Result, Shell

RECORDING = "run.scorch"  # not the default name, so that a hint must spell it out
# These may refuse any recording but one of that analysis, if they say what to do.
VIEW_NEEDS = {
    **dict.fromkeys(["waits", "locks", "critical-path", "longest"], "waits"),
    **dict.fromkeys(["memory", "sharing"], "memory"),
    **dict.fromkeys(["heap", "leaks"], "heap"),
    **dict.fromkeys(["ranks", "regions", "uarch", "rank", "region"], "another kind of run"),
}
COMMANDS = "record|report|view|annotate|diff|compare|export|resolve|info|stat|events|doctor"
HINT = re.compile(rf"`((?:sudo )?scorch (?:{COMMANDS})\b[^`\n]*)`"
                  rf"|(?:^ +|: |^Next +)((?:sudo )?scorch (?:{COMMANDS})\b.*)", re.M)
# What reaches beyond the survey's own processes, or has a blank for the user to fill in.
NOT_TO_RUN = re.compile(
    r"\b(sudo|sysctl)\b| (-a|--all|-C|--cpus|--cgroup|-p|--pid|--ssh)\b"
    r"|\b(COMMAND|FILE|DIR|FUNCTION|OUT)\b|\*\.scorch"
)


def choices(shell: Shell, command: str, option: str) -> list[str]:
    """From the help, so that a new view or format is surveyed without being listed here."""
    text = " ".join(shell.must(f"scorch {command} --help").text.split())
    listed: str = re.findall(rf" {option} [A-Z]+ [^:]*: ((?:[\w-]+, )+[\w-]+)", text)[0]
    return listed.split(", ")


def view_commands(shell: Shell, analysis: str) -> dict[str, bool]:
    """Each with whether it may refuse. What does not differ by analysis runs only under "plain"."""
    report = f"scorch report {RECORDING}"
    commands = {}
    for view in choices(shell, "report", "--view"):
        needs = VIEW_NEEDS.get(view, analysis)
        if needs == analysis or analysis == "plain":
            commands[f"{report} --view {view}"] = needs != analysis
        if VIEW_NEEDS.get(view, "plain") == analysis or view == "summary":
            commands[f"{report} --view {view} --format json"] = False
    for key in choices(shell, "report", "--by") if analysis == "plain" else []:
        commands[f"{report} --view flat --by {key} --format csv"] = key in VIEW_NEEDS
    for form in choices(shell, "export", "--format"):
        commands[f"scorch export {RECORDING} --format {form}"] = False
    for command in ["info", "annotate", f"diff {RECORDING}", "report --own --view tree"]:
        commands[f"scorch {command} {RECORDING}"] = False
    return commands


def fault_of_view(result: Result, may_refuse: bool) -> str | None:
    if may_refuse and result.status == 1 and "try: " in result.errors:
        return None
    if result.status != 0:
        return result.complaint()
    if not result.output:
        return f"`{result.command}` printed nothing"
    if result.command.endswith(("json", "firefox", "speedscope")):
        try:
            json.loads(result.output)
        except ValueError as error:
            return f"`{result.command}` printed no JSON: {error}"
    return None


def hints_in(result: Result) -> Iterator[str]:
    is_text = "--format" not in result.command and result.command.startswith("scorch")
    for found in HINT.finditer(result.errors + (result.text if is_text else "")):
        hint = (found[1] or found[2]).partition("  # ")[0].strip()
        if not NOT_TO_RUN.search(hint.partition(" -- ")[0]) and " -- COMMAND" not in hint:
            yield hint


def broken_hints(shell: Shell, hints: set[str], program_status: int) -> Iterator[str]:
    for hint in sorted(hints):
        # A server would wait for a browser.
        result = shell.run(hint.replace("scorch view", "scorch view --no-open --idle-exit 50ms", 1))
        if result.status != (program_status if hint.startswith("scorch record") else 0):
            yield result.complaint()
        (shell.folder / "profile.scorch").unlink(missing_ok=True)
