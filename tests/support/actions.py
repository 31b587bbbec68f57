"""Stand-ins for GitHub's own actions, after their documentation: actions.py NAME FOLDER INPUTS."""

import json
import os
import shutil
import sys
from pathlib import Path


def upload(store, given):
    """The files lie below their paths' common folder, and lose their modes."""
    patterns = given["path"].splitlines()
    found = [path for pattern in patterns for top in Path().glob(pattern) for path in (top, *top.rglob("*"))]
    if given.get("include-hidden-files") != "true":
        found = [path for path in found if not any(part.startswith(".") for part in path.parts)]
    assert not set(given["name"]) & set('":<>|*?\\/')
    if (place := store / given["name"]).exists():
        assert given.get("overwrite") == "true", "an artifact of that name exists"
        shutil.rmtree(place)
    top = os.path.commonpath([pattern.partition("*")[0] for pattern in patterns])
    for path in filter(Path.is_file, found):
        (copy := place / path.relative_to(top)).parent.mkdir(parents=True, exist_ok=True)
        shutil.copyfile(path, copy)


def download(store, given):
    """Only several artifacts get a folder each."""
    found = [store / given["name"]] if given.get("name") else list(store.glob(given["pattern"]))
    for place in found:
        shutil.copytree(place, Path(given["path"], place.name if len(found) > 1 else ""), dirs_exist_ok=True)


if __name__ == "__main__":
    action, folder, inputs = sys.argv[1], Path(sys.argv[2]), json.loads(sys.argv[3])
    if action == "setup-python":
        with Path(os.environ["GITHUB_PATH"]).open("a") as file:
            print(folder / "python/bin", file=file)
    elif not action.startswith("cache"):
        {"upload-artifact": upload, "download-artifact": download}[action](folder / "artifacts", inputs)
