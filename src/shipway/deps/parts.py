"""A dep that is put together from several sources."""

from collections.abc import Sequence

from shipway.deps.base import Dep, Source
from shipway.deps.installed import System
from shipway.project.schema import InvalidSetting


class Parts(Dep, frozen=True, kw_only=True):
    """One folder, put together from several sources in order."""

    parts: tuple[Source, ...]
    """These sources make up one folder, in order. A part is a dep of any kind but `system`. `host`, `patches`, `cmake`
    and `link` belong to the whole dep."""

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


AnyDep = Source | System | Parts
