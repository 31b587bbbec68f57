"""The `shipway` command, and the one place where an error becomes a message."""

import argparse
import gc
import importlib
import io
import os
import signal
import sys
from collections.abc import Callable, Sequence
from typing import NoReturn

from shipway.commands.table import OPTIONS, TASKS
from shipway.errors import Exited, Interrupted, ShipwayError, UsageError, explain_os_error, suggest


def main(arguments: Sequence[str] | None = None) -> int:
    sys.stdout = sys.stdout or io.StringIO()  # There is none after `>&-`.
    gc.set_threshold(50_000)  # Importing and planning make many objects and no garbage.
    return guarded(lambda: _dispatch(list(sys.argv[1:] if arguments is None else arguments)))


def guarded(work: Callable[[], bool]) -> int:
    """The exit code of `work`, which returns whether it succeeded."""
    try:
        return 0 if work() else 1
    except Exited as exited:
        return exited.exit_code
    except ShipwayError as caught:
        error = caught
    except OSError as caught:
        error = ShipwayError(explain_os_error(caught))
    except KeyboardInterrupt:
        from shipway.system import process

        process.stop_all()
        error = Interrupted(signal.SIGINT)
    except Exception as caught:
        from shipway.registry import BrokenPlugin, plugin_failure

        if not (message := plugin_failure(caught)):
            raise
        error = BrokenPlugin(message)
    from shipway.output.display import as_text

    try:
        print(f"shipway: {as_text(str(error))}", file=sys.stderr, flush=True)
    except OSError:  # The terminal is gone. Python would try once more on its way out, and change the exit code.
        sys.stderr = io.StringIO()
    return error.exit_code


def _dispatch(arguments: list[str]) -> bool:
    if "_ARGCOMPLETE" in os.environ:
        from shipway.commands.completion import complete

        complete({name: _parser(name) for name in TASKS})
    if not arguments or arguments[0] in ("-h", "--help"):
        rows = "\n".join(f"  {name:<11} {task.help}" for name, task in TASKS.items())
        print(f"usage: shipway TASK [OPTIONS]\n\n{rows}\n\n`shipway TASK --help` lists a task's options.")
        return True
    if arguments == ["--version"]:
        from importlib.metadata import version

        print(f"shipway {version('shipway')}")
        return True
    name = arguments[0]
    if name not in TASKS:
        raise UsageError(f"{name} is not a task. {suggest(name, TASKS)}")
    from shipway.run.replay import replay

    if replay(arguments):
        return True
    parsed, unknown = _parser(name).parse_known_args(arguments[1:])
    if unknown and unknown[0].startswith("-"):
        known = [f"--{option}" for option in TASKS[name].options]
        raise UsageError(f"{name} has no option {unknown[0]}. {suggest(unknown[0].partition('=')[0], known)}")
    if unknown:
        remedy = "Name a target with --target." if "target" in TASKS[name].options else "Leave it out."
        raise UsageError(f"{name} has no use for the argument {unknown[0]}. {remedy}")
    module, _, function = TASKS[name].function.partition(":")
    task = getattr(importlib.import_module(f"shipway.commands.{module}"), function)
    from shipway.plan.options import Options

    return bool(task(name, Options(arguments=arguments, **vars(parsed))))


class _Parser(argparse.ArgumentParser):
    def error(self, message: str) -> NoReturn:
        raise UsageError(f"{message}. See `{self.prog} --help`.")


def _parser(name: str) -> _Parser:
    parser = _Parser(prog=f"shipway {name}", description=TASKS[name].help, allow_abbrev=False)
    if TASKS[name].argument:
        parser.add_argument("file", metavar=TASKS[name].argument)
    if TASKS[name].takes_command:
        parser.add_argument("command", nargs=argparse.REMAINDER, metavar="-- COMMAND")
    for key in TASKS[name].options:
        option, flag = OPTIONS[key], f"--{key}"
        if option.kind == "switch":
            # invoke has a --dry of its own, and people will type it here too.
            flags = [flag, "--dry"] if key == "dry-run" else [flag]
            parser.add_argument(*flags, action="store_true", help=option.help)
        elif option.kind == "repeated":
            parser.add_argument(flag, action="append", default=[], metavar=option.metavar, help=option.help)
        else:
            kind = _whole_number(0 if key == "days" else 1) if option.kind == "number" else str
            place = "from_" if key == "from" else key.replace("-", "_")
            parser.add_argument(flag, dest=place, type=kind, metavar=option.metavar, help=option.help)
    return parser


def _whole_number(least: int) -> Callable[[str], object]:
    def parse(text: str) -> int:
        if not text.isdecimal() or int(text) < least:
            raise argparse.ArgumentTypeError(f"{text} is not a whole number from {least} up")
        return int(text)

    return parse
