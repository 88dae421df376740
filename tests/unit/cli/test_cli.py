"""Help, completion and printing. None of it needs a cluster."""

import os
import re
import subprocess
import sys
from pathlib import Path

import pytest
import typer
from typer.testing import CliRunner

from federation import __version__
from federation.cli import kubectl_flags, output, screen
from federation.cli.app import build

ROOT = Path(__file__).parents[3]
REPORT_MODULES = "import atexit, sys; atexit.register(lambda: print(*sys.modules, file=sys.stderr))"


def command_paths(group=None, path=()):
    group = group or typer.main.get_command(build())
    for name, command in group.commands.items():
        yield (*path, name)
        if hasattr(command, "commands"):
            yield from command_paths(command, (*path, name))


def run(*command, **env):
    env = os.environ | {"PYTHONPATH": str(ROOT)} | env
    return subprocess.run(command, env=env, capture_output=True, text=True, check=True)


@pytest.mark.parametrize(
    ("entry", "args", "env", "expected"),
    [
        ("main", ["--help"], {}, "version"),
        ("main", ["sandbox", "up", "--help"], {}, "--members"),
        ("main", ["--version"], {}, f"federation version: {__version__}"),
        (
            "main",
            [],
            {
                "_FEDERATION_COMPLETE": "complete_bash",
                "COMP_WORDS": "federation ver",
                "COMP_CWORD": "1",
            },
            "version",
        ),
        ("complete_for_kubectl", ["sandbox", ""], {}, "down\t"),
    ],
)
def test_help_and_completion_load_no_kubernetes_client(entry, args, env, expected):
    script = f"{REPORT_MODULES}; from federation.cli import app; app.{entry}()"
    result = run(sys.executable, "-c", script, *args, **env)
    assert expected in result.stdout
    loaded = set(result.stderr.split())
    assert "federation.cli.app" in loaded
    assert not loaded & {"aiohttp", "kubernetes_asyncio", "federation.kube.client", "cryptography"}


@pytest.mark.parametrize("path", list(command_paths()), ids=" ".join)
def test_every_command_has_help(path):
    result = CliRunner().invoke(build(), [*path, "--help"])
    assert result.exit_code == 0
    assert " ".join(path) in re.sub(r"\x1b\[[\d;]*m", "", result.output)


def test_bash_completes_with_the_printed_script(tmp_path):
    program = tmp_path / "federation"
    program.write_text(f'#!/bin/sh\nexec "{sys.executable}" -m federation "$@"\n')
    program.chmod(0o755)
    script = (
        'eval "$(federation completion bash)"; COMP_WORDS=(federation sandbox d); COMP_CWORD=2; '
        '_federation_completion federation; echo "${COMPREPLY[@]}"'
    )
    assert run("bash", "-c", script, PATH=f"{tmp_path}:{os.environ['PATH']}").stdout == "down\n"


@pytest.mark.parametrize(
    ("typed", "meant"),
    [
        ("federate -n=shop -o=yaml --selector=a=b", "federate -n shop -o yaml --selector=a=b"),
        ("federate --contents=true -t=false -c=maybe", "federate --contents -c=maybe"),
        ("orphaning-deletion enable --dry-run=server", "orphaning-deletion enable --dry-run"),
        ("unjoin a --force=true --dry-run=false", "unjoin a --force"),
        ("apply --dry-run=none --clusters=false", "apply --clusters=false"),
    ],
)
def test_kubectls_spellings_are_understood(typed, meant):
    assert kubectl_flags.translate(typer.main.get_command(build()), typed.split()) == meant.split()


HOSTILE = "[red]a[/] :smile: \x1b[2J\r\u202e"
SPELLED_OUT = r"[red]a[/] :smile: \x1b[2J\r\u202e"


@pytest.fixture(params=["pipe", "terminal"])
def terminal(request, monkeypatch):
    monkeypatch.delenv("NO_COLOR", raising=False)
    monkeypatch.setenv("TERM", "xterm")
    monkeypatch.setenv("TTY_COMPATIBLE", "1" if request.param == "terminal" else "0")
    output.console.cache_clear()
    yield request.param == "terminal"
    output.console.cache_clear()


def test_users_text_stays_text(terminal, capsys):
    output.say(HOSTILE)
    output.say(output.styled(HOSTILE, "green"))
    output.table(["A"], [[HOSTILE], [output.styled(HOSTILE, "green")]])
    output.console().print(output.grid(["A"], [[HOSTILE]]))
    printed = capsys.readouterr().out
    assert printed.count(SPELLED_OUT) == 5
    assert ("\x1b[32m" in printed) == terminal
    assert "\x1b[2J" not in printed


def test_columns_line_up_whatever_the_style_or_script(terminal, capsys):
    output.table(["NAME", "STATE"], [["東京", "ok"], [output.styled("a-long-name", "red"), ""]])
    plain = re.sub(r"\x1b\[[\d;]*m", "", capsys.readouterr().out)
    assert plain == "NAME          STATE\n東京          ok\na-long-name\n"


@pytest.mark.parametrize("terminal", ["terminal"], indirect=True)
@pytest.mark.parametrize("sizes", [(2, 3), (2, 500), (50, 500), (50, 2)], ids=str)
def test_a_redrawn_view_keeps_each_table_and_its_last_line_in_sight(
    terminal, capsys, monkeypatch, sizes
):
    monkeypatch.setenv("LINES", "24")
    members, resources = (
        screen.Table(["NAME"], [[f"{name}{number}"] for number in range(size)])
        for name, size in zip(("member", "resource"), sizes, strict=True)
    )
    with screen.live() as update:
        update([members, [], resources, ["the alert"]])
        drawn = capsys.readouterr().out
    assert all(text in drawn for text in ("member1", "resource1", "the alert"))
    assert ("more" in drawn) == (sum(sizes) > 20)
