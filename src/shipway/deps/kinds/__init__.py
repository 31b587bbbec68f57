"""The table of the kinds of dep. Each is chosen by its own key."""

from collections.abc import Sequence

from shipway.deps.base import Source
from shipway.deps.kinds.conda.kind import Conda
from shipway.deps.kinds.git import Git
from shipway.deps.kinds.huggingface import HuggingFace
from shipway.deps.kinds.nuget import NuGet
from shipway.deps.kinds.pypi import PyPI
from shipway.deps.kinds.system import System
from shipway.deps.kinds.url import Url
from shipway.project.schema import InvalidSetting

__all__ = ["Conda", "Dep", "Parts", "System"]

Part = Conda | Git | HuggingFace | NuGet | PyPI | Url


class Parts(Source, frozen=True, kw_only=True):
    """One folder, put together from several sources in order."""

    parts: tuple[Part, ...]
    """The sources that make up one folder."""

    def check(self) -> None:
        if not self.parts:
            raise InvalidSetting("parts", "is empty. Add a part.")
        for key in ("pick", "from_platform"):
            if getattr(self, key):
                raise InvalidSetting(key.replace("_", "-"), "belongs to one part. Move it there.")
        for index, part in enumerate(self.parts):
            for key in ("host", "patches", "cmake", "link"):
                if getattr(part, key):
                    raise InvalidSetting(f"parts[{index}].{key}", "belongs to the whole dep. Move it up there.")

    @property
    def all_parts(self) -> Sequence[Source]:
        return self.parts


Dep = Part | System | Parts
