"""The calls of the Windows API that the standard library does not wrap."""

import sys

assert sys.platform == "win32"

import _winapi
import ctypes
import time
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager
from ctypes import byref, c_int64, c_uint32, c_void_p, sizeof
from functools import cache

CREATE_SUSPENDED = 0x4
ERROR_SHARING_VIOLATION = 32
FILE_SHARE_READ, FILE_SHARE_DELETE, FILE_SHARE_ALL = 0x1, 0x4, 0x7
OPEN_ALWAYS = 4
_READ_ATTRIBUTES, _FOLDERS_TOO, _THE_LINK_ITSELF = 0x80, 0x2000000, 0x200000
_FILE_BASIC_INFO, _JOB_ACCOUNTING, _JOB_EXTENDED_LIMITS, _TOKEN_OWNER = 0, 1, 9, 4
_KILL_ON_JOB_CLOSE, _TOKEN_QUERY, _REJECT_REMOTE_CLIENTS = 0x2000, 0x8, 0x8
_TICKS_BEFORE_1970 = 116444736 * 10**9
_PIPE_BUFFER = 65536

_kernel, _security = ctypes.WinDLL("kernel32", use_last_error=True), ctypes.WinDLL("advapi32", use_last_error=True)


def _checked(result: int) -> int:
    if not result:
        raise ctypes.WinError(ctypes.get_last_error())
    return result


def has_console() -> bool:
    """Without one to share, each program that we start would open a window."""
    return bool(_kernel.GetConsoleCP())


def change_time_ns(path: str) -> int:
    """0 if it cannot be had."""
    flags, times = _FOLDERS_TOO | _THE_LINK_ITSELF, (c_int64 * 5)()
    try:
        handle = _winapi.CreateFile(path, _READ_ATTRIBUTES, FILE_SHARE_ALL, 0, _winapi.OPEN_EXISTING, flags, 0)
    except OSError:
        return 0
    _kernel.GetFileInformationByHandleEx(handle, _FILE_BASIC_INFO, times, sizeof(times))
    _winapi.CloseHandle(handle)
    _created, _read, _written, changed, _attributes = times
    return int(max(0, changed - _TICKS_BEFORE_1970) * 100)


class _JobLimits(ctypes.Structure):
    _fields_ = (
        *(("times", c_int64 * 2), ("flags", c_uint32), ("working_set", c_void_p * 2), ("processes", c_uint32)),
        *(("affinity", c_void_p), ("classes", c_uint32 * 2), ("io", c_int64 * 6), ("memory", c_void_p * 4)),
    )


class _JobAccounts(ctypes.Structure):
    _fields_ = (("times", c_int64 * 4), ("counts", c_uint32 * 2), ("active", c_uint32), ("ended", c_uint32))


@contextmanager
def resumed_in_a_job(pid: int) -> Iterator[None]:
    """The job's processes end with this block, or with us."""
    with ExitStack() as handles:
        handles.callback(_winapi.CloseHandle, job := _checked(_kernel.CreateJobObjectW(None, None)))
        handles.callback(_winapi.CloseHandle, process := _winapi.OpenProcess(_winapi.PROCESS_ALL_ACCESS, False, pid))
        limits, accounts = _JobLimits(flags=_KILL_ON_JOB_CLOSE), _JobAccounts()
        _checked(_kernel.SetInformationJobObject(job, _JOB_EXTENDED_LIMITS, byref(limits), sizeof(limits)))
        _checked(_kernel.AssignProcessToJobObject(job, process))
        ctypes.WinDLL("ntdll").NtResumeProcess(process)
        try:
            yield
        finally:
            _kernel.TerminateJobObject(job, 1)
            # Until they are gone, their files cannot be deleted.
            for _ in range(200):
                _kernel.QueryInformationJobObject(job, _JOB_ACCOUNTING, byref(accounts), sizeof(accounts), None)
                if not accounts.active:
                    break
                time.sleep(0.01)


class _Attributes(ctypes.Structure):
    _fields_ = (("size", c_uint32), ("descriptor", c_void_p), ("inherited", c_uint32))


@cache
def _owner_only() -> _Attributes:
    """An elevated process's owner is the group of administrators, so it serves no caller that is not elevated."""
    token, owner, name, descriptor = c_void_p(), (c_void_p * 32)(), ctypes.c_wchar_p(), c_void_p()
    _checked(_security.OpenProcessToken(c_void_p(_winapi.GetCurrentProcess()), _TOKEN_QUERY, byref(token)))
    _checked(_security.GetTokenInformation(token, _TOKEN_OWNER, owner, sizeof(owner), byref(c_uint32())))
    _checked(_security.ConvertSidToStringSidW(c_void_p(owner[0]), byref(name)))
    rule = f"D:P(A;;GA;;;{name.value})"
    _checked(_security.ConvertStringSecurityDescriptorToSecurityDescriptorW(rule, 1, byref(descriptor), None))
    return _Attributes(sizeof(_Attributes), descriptor)


def private_pipe(name: str, *, first: bool) -> int:
    """One more instance of a byte pipe, for its owner on this machine."""
    mode = _winapi.PIPE_ACCESS_DUPLEX | (_winapi.FILE_FLAG_FIRST_PIPE_INSTANCE if first else 0)
    sizes = _winapi.PIPE_UNLIMITED_INSTANCES, _PIPE_BUFFER, _PIPE_BUFFER
    return _winapi.CreateNamedPipe(name, mode, _REJECT_REMOTE_CLIENTS, *sizes, 0, ctypes.addressof(_owner_only()))
