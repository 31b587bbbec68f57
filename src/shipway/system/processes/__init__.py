"""The parts of `process`: quoting for cmd.exe, and finding and ending descendants."""
