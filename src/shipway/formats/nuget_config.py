"""Read NuGet.Config files."""

import os
from pathlib import Path
from xml.etree import ElementTree

from shipway.errors import ShipwayError

_SECTIONS = ("config", "packageSources", "disabledPackageSources")


def read_nuget_config(project: Path) -> dict[str, dict[str, str]]:
    """The sections of the user's file and of those above the project. The nearest wins, and keys are in lower case."""
    user = Path(os.environ["APPDATA"], "NuGet") if "APPDATA" in os.environ else Path.home() / ".nuget" / "NuGet"
    sections: dict[str, dict[str, str]] = {name: {} for name in _SECTIONS}
    for folder in (user, *reversed(project.parents), project):
        for path in filter(Path.is_file, (folder / name for name in ("nuget.config", "NuGet.config", "NuGet.Config"))):
            try:
                document = ElementTree.parse(path)
            except ElementTree.ParseError as error:
                raise ShipwayError(f"{path} is not valid XML: {error}. Correct it.") from None
            for name, section in sections.items():
                for element in document.findall(f"{name}/*"):
                    if element.tag == "clear":
                        section.clear()
                    elif element.tag == "add":
                        section[element.get("key", "").lower()] = element.get("value", "")
    return sections
