"""Install a plugin where a Shipway that `Project.spawn` starts will find it."""

import textwrap


def install(folder, name, entry_points, source=None):
    """`entry_points` is a table by group, as in pyproject.toml. Returns the variables that make it visible."""
    metadata = folder / f"{name.replace('-', '_')}-1.0.dist-info"
    metadata.mkdir(parents=True)
    (metadata / "METADATA").write_text(f"Metadata-Version: 2.1\nName: {name}\nVersion: 1.0\n")
    lines = []
    for group, kinds in entry_points.items():
        lines += [f"[{group}]", *(f"{kind} = {target}" for kind, target in kinds.items())]
    (metadata / "entry_points.txt").write_text("\n".join(lines))
    if source is not None:
        (folder / f"{name}.py").write_text(textwrap.dedent(source))
    return {"PYTHONPATH": folder, "PYTHONDONTWRITEBYTECODE": 1}
