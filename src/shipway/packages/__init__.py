"""The table of the kinds of package. Each is chosen by its `kind`."""

from shipway.packages.aar import Aar
from shipway.packages.archive import Archive
from shipway.packages.executable import Executable
from shipway.packages.image.kind import Image
from shipway.packages.jar.kind import Jar
from shipway.packages.nuget.kind import NuGet
from shipway.packages.wheel.kind import Wheel

AnyPackage = Aar | Archive | Executable | Image | Jar | NuGet | Wheel
