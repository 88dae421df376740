from typing import Annotated, Literal

import typer

from federation.cli.options import AllowedPlugins, HostFlags

_STYLES = {"ok": "green", "warning": "yellow", "failed": "bold red"}


def doctor(
    host_flags: HostFlags,
    style: Annotated[
        Literal["json"] | None, typer.Option("--output", "-o", help="Print the findings as a list.")
    ] = None,
    plugins: AllowedPlugins = None,
) -> None:
    """Check the installation and every member, and say how to mend what is wrong.

    It changes nothing. The exit status is 1 if a check fails, and 0 if there are only warnings.

    \b
    federation doctor
    federation doctor -o json | jq '.[] | select(.level != "ok")'
    """
    from federation.admin.doctor.control_plane import run_checks
    from federation.cli import output

    with output.progress("Examining the host and its members"):
        findings = host_flags.run(run_checks, plugins)
    if style == "json":
        output.data(output.to_json(findings))
    else:
        rows: list[list[output.Cell]] = []
        for each in findings:
            rows.append([output.styled(each.level, _STYLES[each.level]), each.subject, each.text])
            if each.remedy:
                rows.append(["", "", output.styled(f"-> {each.remedy}", "cyan")])
        # Not folded, so that a remedy can be pasted.
        output.table(["RESULT", "CHECK", "FINDING"], rows)
    if any(each.level == "failed" for each in findings):
        raise typer.Exit(1)
