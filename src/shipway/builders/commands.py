"""The builder for a target whose own steps fill the install tree."""

from dataclasses import dataclass

from shipway.builders.base import BuildContext, Builder
from shipway.builders.shares import merge, share_of
from shipway.engine.job import Job
from shipway.engine.step import Step
from shipway.engine.step_spec import StepId
from shipway.errors import ShipwayError
from shipway.system.files import empty_folder, walk


@dataclass(frozen=True, kw_only=True)
class Commands(Builder):
    installing: tuple[str, ...] = ()
    """The project's steps that write into {install}. A target that makes only a wheel has none."""

    def steps(self, context: BuildContext) -> list[Step]:
        if not self.installing:
            return []
        summary = f"gather what {', '.join(self.installing)} put into the install folder"
        outputs = (self.spec.install,)
        return [
            Step(id=StepId("install"), action=self._gather, needs=self.installing, summary=summary, outputs=outputs)
        ]

    def _gather(self, job: Job) -> None:
        # A share holds those of the steps before it, less what its step removed.
        superseded = {step for name in self.installing for step in job.before[name].includes}
        shares = [share_of(self.spec, name) for name in self.installing if name not in superseded]
        merge(shares, empty_folder(self.spec.install))
        if not any(walk(self.spec.install)):
            raise ShipwayError(
                f"{', '.join(self.installing)} put nothing into {{install}}. Have the build copy its files there."
            )
