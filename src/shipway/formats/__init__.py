"""The files that several parts read or write: reports, manifests, POMs and NuGet packages."""
