"""`completion`: print a shell's completion script, and answer that script's questions."""

import argparse
import contextlib
from collections.abc import Mapping
from typing import TYPE_CHECKING, Any

import argcomplete

from shipway.commands.table import TASKS
from shipway.errors import ShipwayError, UsageError, suggest

if TYPE_CHECKING:
    from shipway.plan.options import Options

_SHELLS = ("bash", "zsh", "fish", "tcsh", "powershell")


def completion(task: str, options: "Options") -> bool:
    if options.file not in _SHELLS:
        raise UsageError(f"There is no completion for {options.file}. {suggest(options.file, _SHELLS)}")
    print(argcomplete.shellcode(["shipway"], shell=options.file))
    return True


def complete(parsers: Mapping[str, argparse.ArgumentParser]) -> None:
    """Answer the shell, and end the process."""
    whole = argparse.ArgumentParser(prog="shipway")
    tasks = whole.add_subparsers()
    for name, parser in parsers.items():
        tasks.add_parser(name, parents=[parser], add_help=False, help=TASKS[name].help)
        for action in parser._actions:
            if action.dest in ("target", "allow_untested", "only"):
                vars(action)["completer"] = _names
            elif (name, action.dest) == ("completion", "file"):
                vars(action)["completer"] = lambda **_: _SHELLS
    argcomplete.autocomplete(whole)


def _names(action: argparse.Action, parsed_args: argparse.Namespace, **_: Any) -> list[str]:
    """The project's targets, or for --only the steps of the chosen ones."""
    from shipway.plan.options import Options
    from shipway.plan.workspace import open_workspace

    with contextlib.suppress(ShipwayError, OSError), open_workspace(Options()) as workspace:
        if action.dest != "only":
            return list(workspace.targets.all)
        plans = map(workspace.plan, workspace.targets.choose(parsed_args.target))
        return [step.name for plan in plans for step in (*plan.steps, *plan.development)]
    return []
