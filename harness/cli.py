"""The `harness` command. Each subcommand is loaded when it is called, so that start-up is quick."""

import io
import locale
import os
import sys
from contextlib import suppress
from importlib import import_module
from typing import Any

import click

from harness import activity
from harness.agents import session_client
from harness.errors import Fault, UserError, suggestion
from harness.ui.text import busy_line, inert

# Name: its module in `commands`, and its line in the help.
COMMANDS = {
    "init": ("init", "Make a problem from your own code."),
    "import": ("init", "Make a problem from a task of another tool, such as OpenEvolve."),
    "start": ("start", "Begin a search on a problem."),
    "resume": ("start", "Go on with a run."),
    "stop": ("steer", "End a run from another terminal."),
    "say": ("steer", "Add your words to every later prompt."),
    "spawn": ("steer", "Plan one attempt that tries your idea."),
    "submit": ("steer", "Enter a program of your own as an attempt."),
    "wait": ("steer", "Wait until a run has nothing to do, and print what is new."),
    "prune": ("steer", "End a lineage."),
    "revive": ("steer", "Give a pruned lineage another attempt."),
    "revoke": ("steer", "Take a cheat and its descendants out of the ranking."),
    "status": ("show", "Say how a run stands."),
    "runs": ("show", "List the runs."),
    "attempts": ("show", "List a run's attempts."),
    "lineages": ("show", "List a run's lineages."),
    "show": ("show", "Show one attempt in full."),
    "diff": ("show", "Compare the programs of two attempts or lineages."),
    "logs": ("show", "Print what has happened in a run, or follow it."),
    "ui": ("dashboard", "Watch and steer a run in the browser."),
    "report": ("dashboard", "Write a run as one HTML file."),
    "apply": ("apply", "Write the winning program to a folder."),
    "export": ("export", "Add a run's branches to your own repository."),
    "eval": ("evaluate", "Score one program."),
    "check": ("check", "Say what a problem's settings will do, and attack its evaluator."),
    "verify": ("verify", "Score the winner afresh, and write a certificate."),
    "records": ("verify", "List the best verified answers, beside the published values."),
    "problems": ("catalog", "List the bundled problems, and what each still needs."),
    "baselines": ("evaluate", "Score a problem's baselines, as a table."),
    "compare": ("compare", "Run policies, agents or skill sets against each other."),
    "skills": ("catalog", "List the skills that apply to a problem."),
    "clean": ("clean", "Free the disk space that runs no longer need."),
    "setup": ("doctor", "Teach your own coding CLI to drive harness."),
    "doctor": ("doctor", "Say which agents can run here, and whether the sandbox holds."),
    "schema": ("catalog", "Print the JSON Schema of problem.yaml."),
    "completion": ("catalog", "Print the script that completes commands in your shell."),
}
_WITHOUT_RUNS = {
    *("init", "import", "eval", "check", "baselines", "doctor", "setup"),
    *("problems", "schema", "completion"),
}


class _Commands(click.Group):
    def main(self, args: Any = None, *others: Any, **options: Any) -> Any:
        if args is None:
            _use_utf8()
            if session_client.ADDRESS_VARIABLE in os.environ:  # A login shell resets the PATH.
                sys.exit(session_client.forward(sys.argv[1:]))
        return super().main(args, *others, **options)

    def list_commands(self, ctx: click.Context) -> list[str]:
        return list(COMMANDS)

    def get_command(self, ctx: click.Context, name: str) -> click.Command | None:
        if name not in COMMANDS:
            return None
        from harness.commands.common import DB_OPTION  # `--help` must not load the store.

        module = import_module(f"harness.commands.{COMMANDS[name][0]}")
        commands = (each for each in vars(module).values() if isinstance(each, click.Command))
        command = next(each for each in commands if each.name == name)
        if name not in _WITHOUT_RUNS and DB_OPTION not in command.params:
            command.params.append(DB_OPTION)
        return command

    def resolve_command(self, ctx: click.Context, args: list[str]) -> Any:
        if args[0] not in COMMANDS and not (args[0].startswith("-") or ctx.resilient_parsing):
            raise UserError(args[0], "there is no such command", suggestion(args[0], COMMANDS))
        return super().resolve_command(ctx, args)

    def format_commands(self, ctx: click.Context, formatter: click.HelpFormatter) -> None:
        with formatter.section("Commands"):
            formatter.write_dl([(name, line) for name, (_, line) in COMMANDS.items()])

    def invoke(self, ctx: click.Context) -> Any:
        """The one exit for errors."""
        try:
            with activity.announced(busy_line):
                return super().invoke(ctx)
        except UserError as error:
            _fail(error, 2)
        except UnicodeEncodeError as error:
            text, remedy = ascii(error.object[:200]), "Use a UTF-8 locale, and UTF-8 file names"
            _fail(UserError(text, f"this cannot be written in {error.encoding}", remedy), 2)
        except BrokenPipeError:
            os.dup2(os.open(os.devnull, os.O_WRONLY), sys.stdout.fileno())
        except (Fault, OSError) as error:
            _fail(error, 1)
        except (KeyboardInterrupt, click.Abort):
            sys.exit(130)


def _use_utf8() -> None:
    """Runs and sandboxes hold file names as UTF-8, and Python can adopt that only as it starts."""
    if sys.getfilesystemencoding() != "utf-8" and "utf8" not in sys._xoptions:
        # A user whose own names or words are in the locale's encoding needs that one.
        with suppress(OSError):
            if all(map(_is_utf8, [os.getcwd(), os.path.expanduser("~"), *sys.orig_argv])):
                os.execv(sys.executable, [sys.executable, "-X", "utf8", *sys.orig_argv[1:]])
    for stream in (sys.stdout, sys.stderr):
        if isinstance(stream, io.TextIOWrapper):
            # A diff that goes to a file must still apply, so only a terminal gets the locale's.
            is_local = stream.isatty() and locale.setlocale(locale.LC_CTYPE) not in ("C", "POSIX")
            encoding = locale.getencoding() if is_local else "utf-8"
            stream.reconfigure(encoding=encoding, errors="backslashreplace")


def _is_utf8(name: str) -> bool:
    raw = os.fsencode(name)
    return raw.decode(errors="replace").encode() == raw


def _fail(error: Exception, code: int) -> None:
    click.echo(f"harness: {inert(str(error))}", err=True)
    sys.exit(code)


@click.group(cls=_Commands, context_settings={"help_option_names": ["-h", "--help"]})
@click.version_option(package_name="evolve-harness")
def main() -> None:
    """Make a program better with coding agents, and score it where they cannot reach.

    \b
    Try it, with no model and at no cost:
      harness start problems/circle_packing
    """
