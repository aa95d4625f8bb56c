"""Long work shows its progress on a terminal, and nowhere else. Needs the `skipstone` package."""

import os
import pty
import subprocess
import sys
import termios
import time

import pytest

import skipstone


@pytest.fixture
def start(tmp_path):
    """Starts a command that goes on until its input is closed."""
    skipstone.connect(tmp_path).load("t", {"k": [1, 2, 3]})

    def start(arguments, stderr):
        command = [sys.executable, "-m", "skipstone", *arguments.split()]
        pipes = {"stdin": subprocess.PIPE, "stdout": subprocess.PIPE, "stderr": stderr}
        return subprocess.Popen(command, cwd=tmp_path, env=os.environ | {"TERM": "xterm"}, **pipes)

    return start


@pytest.mark.parametrize(
    "arguments, action, result",
    [
        ("load new -", b"Loading", b"Loaded 2 rows"),
        ("join t --semi - k --count", b"Reading", b"1\n"),
    ],
)
def test_a_terminal_shows_it(start, arguments, action, result):
    screen, terminal = pty.openpty()
    termios.tcsetwinsize(terminal, (24, 80))
    process, shown = start(arguments, terminal), b""
    os.close(terminal)
    while action not in shown:
        shown += os.read(screen, 1000)
    assert process.communicate(b"k\n1\n9\n")[0].startswith(result)
    os.close(screen)


def test_a_pipe_gets_none(start):
    process = start("join t --semi - k --count", subprocess.PIPE)
    time.sleep(2)
    assert process.communicate(b"k\n1\n9\n") == (b"1\n", b"")
