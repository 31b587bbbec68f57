"""Write the generated pages and schemas: `python -m shipway.commands.reference docs`."""

import sys
from pathlib import Path

from shipway.commands.table import OPTIONS, TASKS, VARIABLES
from shipway.settings import reference


def _table(heads: list[str], rows: list[list[str]]) -> str:
    return "\n".join(f"| {' | '.join(row)} |" for row in (heads, ["---"] * len(heads), *rows))


def _page() -> str:
    tasks = [
        [f"`{' '.join(filter(None, [name, task.argument, '-- COMMAND' if task.takes_command else '']))}`", task.help]
        for name, task in TASKS.items()
    ]
    options = [
        [
            f"`{f'--{name} {option.metavar}'.strip()}`",
            f"{option.help[0].upper()}{option.help[1:]}.",
            ", ".join(task for task in TASKS if name in TASKS[task].options),
        ]
        for name, option in OPTIONS.items()
    ]
    blocks = [
        "# Command reference",
        "A task runs as `shipway TASK` or `invoke TASK`. A nox session is `test`, with its options after `--`.",
        *("## Tasks", _table(["Task", "What it does"], tasks)),
        *("## Options", _table(["Option", "Meaning", "Tasks"], options)),
        *("## Variables", _table(["Variable", "Meaning"], [[f"`{name}`", text] for name, text in VARIABLES.items()])),
    ]
    return "\n\n".join(blocks) + "\n"


def files() -> dict[str, str]:
    return reference.files() | {"reference-commands.md": _page()}


if __name__ == "__main__":
    for file, text in files().items():
        Path(sys.argv[1], file).write_bytes(text.encode())
