import json
import os
import pty
import subprocess
import sys

PROGRAM = """
import logging, os, structlog
from federation.manager.logs import configure_logs
configure_logs("info")
log = structlog.get_logger()
log.debug("too fine")
logging.getLogger("aiohttp").warning("from a library")
try:
    password = os.environ["PASSWORD"]
    raise ValueError("broken")
except ValueError:
    log.exception("failed", name="a\\x1b[2Jb")
"""


def log_to(stderr):
    env = os.environ | {"PASSWORD": "hunter2"}
    return subprocess.run([sys.executable, "-c", PROGRAM], stderr=stderr, env=env, check=True)


def test_a_pipe_gets_json_without_local_variables():
    text = log_to(subprocess.PIPE).stderr.decode()
    library, failure = map(json.loads, text.splitlines())
    assert (library["event"], library["level"]) == ("from a library", "warning")
    assert failure["exception"].endswith("ValueError: broken")
    assert "hunter2" not in text


def test_a_terminal_gets_lines_without_local_variables_or_escape_codes():
    ours, theirs = pty.openpty()
    log_to(theirs)
    text = os.read(ours, 65536).decode()
    os.close(ours)
    os.close(theirs)
    assert "ValueError: broken" in text
    assert '"event"' not in text
    assert "hunter2" not in text
    assert "\x1b[2J" not in text
