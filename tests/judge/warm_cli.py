"""Runs `harness` from any copy of the package, in forks that have its types loaded already."""

import json
import os
import sys

import click  # noqa: F401
import filelock  # noqa: F401
import jinja2.sandbox  # noqa: F401
import pathspec  # noqa: F401
import pexpect  # noqa: F401
import yaml  # noqa: F401

import harness.events
from harness.manifest import Manifest

Manifest.model_validate({"objective": {"direction": "maximize"}})

for line in sys.stdin:
    package_parent, cwd, env, arguments = json.loads(line)
    if (pid := os.fork()) == 0:
        os.chdir(cwd)
        os.environ.clear()
        os.environ.update(env)
        for number, name in enumerate([os.devnull, "stdout", "stderr"]):
            os.dup2(os.open(name, os.O_RDWR | os.O_CREAT | os.O_TRUNC), number)
        harness.__path__, sys.argv[1:] = [f"{package_parent}/harness"], arguments
        from harness.cli import main

        sys.exit(main())
    print(os.waitstatus_to_exitcode(os.waitpid(pid, 0)[1]), flush=True)
