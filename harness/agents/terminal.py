"""Runs an agent on a terminal of its own, and answers its prompts."""

import os
import termios
from dataclasses import replace

import pexpect
from pexpect.fdpexpect import fdspawn

from harness.sandbox.launch import Exit, Launch
from harness.sandbox.output import Output
from harness.sandbox.owner import Runner


class _Transcript(Output):
    """The file that pexpect logs to."""

    write = Output.add

    def flush(self) -> None:
        pass


def run(runner: Runner, launch: Launch, answers: dict[str, str]) -> Exit:
    ours, theirs = os.openpty()
    termios.tcsetwinsize(theirs, (40, 120))
    screen = fdspawn(ours, timeout=None, searchwindowsize=8192, use_poll=True)
    screen.logfile_read = transcript = _Transcript(launch.keep_bytes)
    try:
        try:
            runner.start(
                replace(launch, terminal=True, env=launch.env | {"TERM": "xterm"}), [theirs]
            )
        finally:
            os.close(theirs)
        replies = list(answers.values())
        while (index := screen.expect_exact([*answers, pexpect.EOF])) < len(replies):
            screen.sendline(replies[index])
        ended = runner.wait()
    finally:
        screen.close()
    return replace(ended, stdout=transcript.text().replace("\r\n", "\n"))
