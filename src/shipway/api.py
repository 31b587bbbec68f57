"""All that a plugin may import. docs/guides/plugin.md shows how the parts fit together."""

from shipway.archives.pack import write_tar as write_tar_gz
from shipway.archives.pack import write_zip
from shipway.archives.unpack import unpack
from shipway.builders.base import BuildContext, Builder
from shipway.ci.matrix import Row
from shipway.ci.provider import CiProvider
from shipway.ci.service import CiService
from shipway.ci.workflow import Job as CiJob
from shipway.ci.workflow import Workflow
from shipway.ci.yaml_text import MARK as GENERATED_MARK
from shipway.deps.base import Source
from shipway.deps.fetching import Fetch, Resolution
from shipway.engine.job import CannotRun, Job
from shipway.engine.step import Step
from shipway.engine.step_spec import Command, StepId
from shipway.errors import ShipwayError, UsageError
from shipway.formats.manifest import Item
from shipway.net.http import Address
from shipway.packages.base import Package, PackageContext, Packaging
from shipway.packages.licensing.licences import add_licences, licence_files
from shipway.packages.packing import Packer, package_step
from shipway.packages.stated_versions import StatedVersion, members_of
from shipway.packages.verifying import artifact_of, fresh_scratch, single_artifact, stranger_step
from shipway.project.lock import Pin, PinnedFile
from shipway.project.platforms import Platform
from shipway.project.schema import InvalidSetting
from shipway.publish.base import Difference, Publisher, Release, Upload
from shipway.runners.verdict import judge_command
from shipway.system.environment import EnvironmentSpec

__all__ = [
    "GENERATED_MARK",
    "Address",
    "BuildContext",
    "Builder",
    "CannotRun",
    "CiJob",
    "CiProvider",
    "CiService",
    "Command",
    "Difference",
    "EnvironmentSpec",
    "Fetch",
    "InvalidSetting",
    "Item",
    "Job",
    "Package",
    "PackageContext",
    "Packaging",
    "Packer",
    "Pin",
    "PinnedFile",
    "Platform",
    "Publisher",
    "Release",
    "Resolution",
    "Row",
    "ShipwayError",
    "Source",
    "StatedVersion",
    "Step",
    "StepId",
    "Upload",
    "UsageError",
    "Workflow",
    "add_licences",
    "artifact_of",
    "fresh_scratch",
    "judge_command",
    "licence_files",
    "members_of",
    "package_step",
    "single_artifact",
    "stranger_step",
    "unpack",
    "write_tar_gz",
    "write_zip",
]
