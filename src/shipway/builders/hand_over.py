"""What a build tells its packages. With this and the install tree, they need no build folder."""

from pathlib import Path

import msgspec

from shipway.project.target_spec import TargetSpec
from shipway.system import state


class HandOver(msgspec.Struct, frozen=True, kw_only=True):
    variables: dict[str, str] = {}
    runtime_folders: list[str] = []
    linked_folders: list[str] = []
    files: list[str] = []
    """What the build made for others to use, relative to the build folder."""
    fetched: dict[str, list[str]] = {}
    """For each piece of declared content, the names of its files that are installed as they are, such as headers."""


def hand_over_folder(spec: TargetSpec) -> Path:
    return spec.folder / "hand-over"


def fetched_licence_folder(spec: TargetSpec) -> Path:
    """It has a folder of licence texts for each piece of declared content."""
    return hand_over_folder(spec) / "licenses"


def read_hand_over(spec: TargetSpec) -> HandOver:
    return state.load(hand_over_folder(spec) / "build.json", HandOver) or HandOver()


def write_hand_over(spec: TargetSpec, hand_over: HandOver) -> None:
    state.save(hand_over_folder(spec) / "build.json", hand_over)
