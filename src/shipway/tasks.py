"""The invoke tasks. A tasks.py imports `namespace`, and adds its own with `namespace.add_task`."""

import inspect
import keyword
import sys
from typing import Any

from invoke.collection import Collection
from invoke.context import Context
from invoke.exceptions import Exit
from invoke.tasks import Task

from shipway.cli import main
from shipway.commands.table import OPTIONS, TASKS

__all__ = ["namespace"]


def _task(name: str) -> Task[Any]:
    options = {key.replace("-", "_") + "_" * keyword.iskeyword(key): OPTIONS[key] for key in TASKS[name].options}

    def body(context: Context, **given: Any) -> None:
        # `invoke TASK --dry` sets invoke's own flag, which would otherwise be ignored.
        if "dry_run" in options:
            given["dry_run"] = given.get("dry_run") or context.config.run.dry
        arguments = [name, given.pop("file")] if TASKS[name].argument else [name]
        for key, value in given.items():
            flag = f"--{key.rstrip('_').replace('_', '-')}"
            if isinstance(value, bool):
                arguments += [flag] * value
            elif value is not None:
                arguments += [f"{flag}={each}" for each in (value if isinstance(value, list | tuple) else [value])]
        if TASKS[name].takes_command and "--" in sys.argv:  # invoke's own remainder has lost its quoting.
            arguments += sys.argv[sys.argv.index("--") :]
        if code := main(arguments):
            raise Exit(code=code)

    kind = inspect.Parameter.POSITIONAL_OR_KEYWORD
    flags = [
        inspect.Parameter(key, kind, default=False if each.kind == "switch" else None) for key, each in options.items()
    ]
    positional = ["context", "file"] if TASKS[name].argument else ["context"]
    body.__dict__["__signature__"] = inspect.Signature(
        [*(inspect.Parameter(each, kind) for each in positional), *flags]
    )
    body.__name__, body.__doc__ = name, TASKS[name].help
    return Task(
        body,
        name=name,
        auto_shortflags=False,
        iterable=[key for key, each in options.items() if each.kind == "repeated"],
        help={key: each.help for key, each in options.items()},
    )


namespace = Collection(*map(_task, TASKS))
