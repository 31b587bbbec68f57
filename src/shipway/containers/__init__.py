"""Run a target's commands inside a container, while Shipway itself stays on the host."""

import re
from collections.abc import Iterable

from shipway.deps.base import check_variable
from shipway.deps.wheel_choice import check_python
from shipway.project.schema import InvalidSetting, Table, join_key


class Container(Table, frozen=True, kw_only=True):
    image: str | None = None
    """The image to pull, best named with its digest."""
    dockerfile: str | None = None
    """Builds the image instead."""
    context: str | None = None
    """The build context; by default the Dockerfile's folder."""
    build_args: dict[str, str] = {}
    """May hold {uid} and {gid}."""
    python_images: dict[str, str] = {}
    """By Python version, another image for its steps."""
    gpus: bool = False
    """Whether the containers get the host's NVIDIA GPUs."""
    pass_env: tuple[str, ...] = ()
    """The host's variables that enter."""

    def __post_init__(self) -> None:
        if self.image and self.dockerfile:
            raise InvalidSetting("", "has both image and dockerfile. Keep one of them.")
        if not self.image and not self.dockerfile:
            raise InvalidSetting("", "does not say what to run in. Add image or dockerfile.")
        for key, value in (("context", self.context), ("build-args", self.build_args)):
            if value and not self.dockerfile:
                raise InvalidSetting(key, "has no effect without dockerfile. Remove it.")
        if self.image:
            _check_image("image", self.image)
        for python, image in self.python_images.items():
            check_python("python-images", python)
            _check_image(join_key("python-images", python), image)
        check_build_args(self.build_args)
        for name in self.pass_env:
            check_variable("pass-env", name.removesuffix("*"))


def check_build_args(names: Iterable[str]) -> None:
    for name in names:
        if not re.fullmatch(r"[^=\s]+", name):
            raise InvalidSetting("build-args", f'has "{name}", which no ARG can be named. Correct it.')


def _check_image(key: str, image: str) -> None:
    if not re.fullmatch(r"\w[\w./:-]*(@sha256:[0-9a-f]{64})?", image, re.ASCII):
        raise InvalidSetting(key, f'cannot be "{image}". Write it as NAME:TAG, or as NAME@sha256: and 64 digits.')
