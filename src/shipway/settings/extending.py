"""Give each target that `extends` another the settings of that one."""

from typing import Any

from shipway.errors import suggest
from shipway.project.schema import InvalidSetting, join_key


def extended(targets: dict[str, Any], key: str) -> dict[str, Any]:
    """Apply each target's `extends`: tables are merged key by key, and any other value replaces the inherited one."""
    whole = {}
    for name in targets:
        line = [name]
        while isinstance(own := targets[line[-1]], dict) and isinstance(parent := own.get("extends"), str):
            place = join_key(key, line[-1], "extends")
            if parent not in targets:
                raise InvalidSetting(place, f"names {parent}, which is not a target. {suggest(parent, targets)}")
            if parent in line:
                raise InvalidSetting(place, f"goes in a circle: {' -> '.join([*line, parent])}. Remove one link.")
            line.append(parent)
        whole[name] = targets[line.pop()]
        for child in reversed(line):
            inherited = whole[name] if isinstance(whole[name], dict) else {}
            whole[name] = _merged({k: value for k, value in inherited.items() if k != "description"}, targets[child])
    return whole


def _merged(base: Any, own: Any) -> Any:
    if not (isinstance(base, dict) and isinstance(own, dict)):
        return own
    return base | {key: _merged(base.get(key), value) for key, value in own.items()}
