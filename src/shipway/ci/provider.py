"""What a kind of CI provider must be able to do."""

from abc import ABC, abstractmethod
from collections.abc import Sequence

from shipway.ci.matrix import Row
from shipway.ci.service import CiService
from shipway.ci.workflow import Job, Workflow
from shipway.registry import Registry


class CiProvider(ABC):
    """A provider writes workflows in one CI service's own language."""

    @property
    @abstractmethod
    def service(self) -> CiService: ...

    @abstractmethod
    def files(self, ci: Workflow, release: Workflow) -> dict[str, str]:
        """Return the text of each file by its path in the project. Each text starts with `GENERATED_MARK`."""

    @abstractmethod
    def matrix_line(self, job: Job, rows: Sequence[Row]) -> str:
        """Return the line that a planning job prints to tell the service the rows of a later job."""


PROVIDERS: Registry[CiProvider] = Registry("shipway.ci", CiProvider)
