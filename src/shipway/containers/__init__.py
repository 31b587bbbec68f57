"""Run a target's commands inside a container, while Shipway itself stays on the host."""

import re
from collections.abc import Iterable

from shipway.deps.wheel_choice import check_python
from shipway.project.checks import check_variables
from shipway.project.schema import InvalidSetting, Table, join_key


class Container(Table, frozen=True, kw_only=True):
    image: str | None = None
    """This image, written as `NAME@sha256:DIGEST`, is pulled if it is missing. A tag works too, with a remark that
    gives its digest, but `--strict` refuses it. A private image needs the engine's own login, `REGISTRY_AUTH_FILE` or
    `DOCKER_AUTH_CONFIG`."""
    dockerfile: str | None = None
    """This file builds the image, in place of `image`. It is built again when it, `build-args` or the context changes.
    A base image's tag is not looked up again, so pin `FROM` by digest."""
    context: str | None = None
    """This is the build context, by default the Dockerfile's folder. Changes in `.git`, `.shipway`, build folders and
    what `.dockerignore` leaves out do not count."""
    build_args: dict[str, str] = {}
    """These are the values of the Dockerfile's `ARG` lines, in which `{uid}` and `{gid}` are the caller's. They show in
    the log, so keep secrets out."""
    python_images: dict[str, str] = {}
    """This names, by Python version, another image for the steps that use that Python. A step gets the image's
    `python3.X` if that has headers, and otherwise conda-forge's."""
    gpus: bool = False
    """This gives the containers all NVIDIA GPUs, if the host has any. It needs NVIDIA's container toolkit."""
    pass_env: tuple[str, ...] = ()
    """These variables of the host enter the container, and a name may end in `*`. List those of a proxy or a private
    index here, and secrets in `credentials`."""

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
        check_variables("pass-env", self.pass_env)


def check_build_args(names: Iterable[str]) -> None:
    for name in names:
        if not re.fullmatch(r"[^=\s]+", name):
            raise InvalidSetting("build-args", f'has "{name}", which no ARG can be named. Correct it.')


def _check_image(key: str, image: str) -> None:
    if not re.fullmatch(r"\w[\w./:-]*(@sha256:[0-9a-f]{64})?", image, re.ASCII):
        raise InvalidSetting(key, f'cannot be "{image}". Write it as NAME:TAG, or as NAME@sha256: and 64 digits.')
