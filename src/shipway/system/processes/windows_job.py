"""A Windows job object, which knows a process's descendants even after their parents have ended."""

import functools
import sys
from typing import Any

_MAY_SET_QUOTA_AND_TERMINATE = 0x0100 | 0x0001


class WindowsJob:
    """The job object of one process. It does nothing on other systems, where a process group serves."""

    def __init__(self, pid: int) -> None:
        self._handle: int | None = None
        if kernel := _kernel():
            self._handle = kernel.CreateJobObjectW(None, None)
            if process := kernel.OpenProcess(_MAY_SET_QUOTA_AND_TERMINATE, False, pid):
                kernel.AssignProcessToJobObject(self._handle, process)
                kernel.CloseHandle(process)

    def terminate(self) -> None:
        if self._handle:
            _kernel().TerminateJobObject(self._handle, 1)

    def close(self) -> None:
        """Release the handle. The job's processes live on, as a Gradle or sccache daemon should."""
        if self._handle:
            _kernel().CloseHandle(self._handle)
            self._handle = None


@functools.cache
def _kernel() -> Any:
    kernel = None
    if sys.platform == "win32":
        import ctypes
        from ctypes.wintypes import BOOL, DWORD, HANDLE, LPCWSTR, LPVOID, UINT

        kernel = ctypes.WinDLL("kernel32")
        kernel.CreateJobObjectW.argtypes, kernel.CreateJobObjectW.restype = (LPVOID, LPCWSTR), HANDLE
        kernel.OpenProcess.argtypes, kernel.OpenProcess.restype = (DWORD, BOOL, DWORD), HANDLE
        kernel.AssignProcessToJobObject.argtypes = (HANDLE, HANDLE)
        kernel.TerminateJobObject.argtypes = (HANDLE, UINT)
        kernel.CloseHandle.argtypes = (HANDLE,)
    return kernel
