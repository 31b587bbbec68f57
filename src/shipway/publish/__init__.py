"""The table of the kinds of publisher. Each is chosen by its `kind`."""

from shipway.publish.directory import Directory
from shipway.publish.github.kind import GitHub
from shipway.publish.maven.kind import Maven
from shipway.publish.nuget.kind import NuGet
from shipway.publish.oci.kind import Oci
from shipway.publish.pypi.kind import PyPi

AnyPublisher = Directory | GitHub | Maven | NuGet | Oci | PyPi
