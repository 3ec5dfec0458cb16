"""The seccomp allow-list, for x86-64 and arm64.

Landlock decides which files can be opened. This list shuts what it leaves open: sockets, signals,
other processes, files' metadata, and memory that RLIMIT_DATA does not count. An unlisted call
fails with ENOSYS, on which libraries fall back to older ones.
"""

import errno
import tempfile

_ALLOWED = """
    read readv pread64 preadv write writev pwrite64 pwritev lseek close close_range ftruncate
    dup dup2 dup3 pipe pipe2 sendto sendmsg recvfrom recvmsg shutdown getsockname getsockopt
    stat lstat fstat newfstatat statx statfs fstatfs access faccessat faccessat2 readlink readlinkat
    getdents getdents64 getcwd chdir fchdir umask mkdir mkdirat rmdir unlink unlinkat
    rename renameat renameat2 execve execveat wait4 waitid exit exit_group
    brk munmap mremap mprotect madvise membarrier futex set_robust_list set_tid_address rseq
    poll ppoll select pselect6 eventfd2 epoll_create1 epoll_ctl epoll_wait epoll_pwait
    rt_sigaction rt_sigprocmask rt_sigreturn rt_sigsuspend rt_sigtimedwait sigaltstack pause
    restart_syscall alarm setitimer getitimer nanosleep clock_nanosleep
    clock_gettime clock_getres gettimeofday time times getrusage getrlimit getrandom
    getpid getppid gettid getuid geteuid getgid getegid getgroups getpgrp capget
    uname sysinfo arch_prctl sched_getaffinity getcpu
"""
# These succeed and do nothing. Landlock does not guard modes or times; a program that yields or
# syncs in a loop would pass for a starved one.
_IGNORED = "chmod fchmod fchmodat utimensat fsync fdatasync flock sched_yield"
_FORBIDDEN = "socket kill tkill tgkill setsid setpgid setrlimit truncate symlink symlinkat"

# What differs for a session. The fork server decides on the held calls: see `forkserver.session`.
_SESSION_ALLOWED = """
    setpgid getpgid getsid symlink symlinkat getresuid getresgid getpriority fadvise64
    timer_create timer_settime timer_gettime timer_delete getpeername creat
"""
_SESSION_IGNORED = "chown fchown lchown fchownat"
_SESSION_FORBIDDEN = "link linkat"
_SESSION_UNSUPPORTED = " ".join(
    f"{target}{verb}xattr" for target in ("", "l", "f") for verb in ("get", "set", "list", "remove")
)
_SESSION_HELD = "kill tkill tgkill chmod fchmod fchmodat utimensat"

_ANY = 2**64 - 1
_O_ACCMODE, _O_CREAT, _O_TRUNC, _O_NONBLOCK, _O_CLOEXEC = 3, 0o100, 0o1000, 0o4000, 0o2000000
_MAP_SHARED, _MAP_ANONYMOUS, _MAP_GROWSDOWN, _MAP_HUGETLB = 1, 0x20, 0x100, 0x40000
_CLONE_VFORK, _CLONE_PARENT, _CLONE_THREAD, _CLONE_NAMESPACES = 0x4000, 0x8000, 0x10000, 0x7E020000
_UNCOUNTED = _MAP_GROWSDOWN | _MAP_HUGETLB

Condition = tuple[int, int, int]
"""An argument's position, a mask, and the value that the masked argument must have."""


def _one_of(position: int, *values: int) -> list[list[Condition]]:
    return [[(position, _ANY, value)] for value in values]


def _opening(flags: int) -> list[list[Condition]]:
    """Before Linux 6.2, Landlock lets a file that is opened for reading be truncated."""
    writing = [[(flags, _O_ACCMODE, mode)] for mode in (1, 2)]
    return [[(flags, _O_TRUNC, 0)], *writing]


_ALLOWED_IF: dict[str, list[list[Condition]]] = {
    "open": _opening(1),
    "openat": _opening(2),
    "mmap": [[(3, _UNCOUNTED | _MAP_SHARED, 0)], [(3, _UNCOUNTED | _MAP_ANONYMOUS, 0)]],
    # Duplicates, flags and locks. F_SETOWN would aim SIGIO at another process.
    "fcntl": _one_of(1, 0, 1, 2, 3, 4, 5, 6, 7, 1030),
    # TCGETS, FIONREAD, FIONBIO, FIONCLEX, FIOCLEX.
    "ioctl": _one_of(1, 0x5401, 0x541B, 0x5421, 0x5450, 0x5451),
    # A thread's name.
    "prctl": _one_of(0, 15, 16),
    # Reading one's own limits.
    "prlimit64": [[(0, _ANY, 0), (2, _ANY, 0)]],
    # Unix stream and packet pairs, which cannot be pointed at another address.
    "socketpair": [[(0, _ANY, 1), (1, 0xF, kind)] for kind in (1, 5)],
}
# `openpty` opens for reading and writing with none of these flags, which little else does.
_NOT_FOR_A_TERMINAL = (_O_CREAT, _O_NONBLOCK, _O_CLOEXEC)
_OPENS_A_TERMINAL = {"openat": [[(2, _O_ACCMODE | sum(_NOT_FOR_A_TERMINAL), 2)]]}
_SESSION_ALLOWED_IF: dict[str, list[list[Condition]]] = {
    "openat": [
        [(2, _O_ACCMODE | _O_TRUNC, 0)],
        [(2, _O_ACCMODE, 1)],
        *([(2, _O_ACCMODE | flag, 2 | flag)] for flag in _NOT_FOR_A_TERMINAL),
    ],
    "ioctl": [
        *_ALLOWED_IF["ioctl"],
        # TCSETS, TCSETSW, TCSETSF, TCSBRK, TCFLSH, TIOCGWINSZ, TIOCSWINSZ.
        *_one_of(1, 0x5402, 0x5403, 0x5404, 0x5409, 0x540B, 0x5413, 0x5414),
        # TIOCGPTN, TIOCSPTLCK, and glibc 2.42's TCGETS2, TCSETS2, TCSETSW2 and TCSETSF2.
        *_one_of(1, 0x80045430, 0x40045431, 0x802C542A, 0x402C542B, 0x402C542C, 0x402C542D),
    ],
}
_COUNTED: dict[str, list[list[Condition]]] = {
    "fork": [[]],
    "vfork": [[]],
    "clone": [
        [(0, _CLONE_NAMESPACES | _CLONE_PARENT | excluded, 0)]
        for excluded in (_CLONE_THREAD, _CLONE_VFORK)
    ],
}


def compile_filter(listens: bool, architecture: str = "NATIVE", session: bool = False) -> bytes:
    """A BPF program. If it `listens`, a new thread or process waits for the fork server's word."""
    import pyseccomp as seccomp

    program = seccomp.SyscallFilter(seccomp.ERRNO(errno.ENOSYS))
    if not program.exist_arch(target := getattr(seccomp.Arch, architecture)):
        program.add_arch(target)
        program.remove_arch(seccomp.Arch.NATIVE)
    program.set_attr(seccomp.Attr.ACT_BADARCH, seccomp.KILL_PROCESS)
    program.set_attr(seccomp.Attr.CTL_OPTIMIZE, 2)  # A search tree, which also loads faster.
    tables = [
        (seccomp.ALLOW, _always(_ALLOWED) | _ALLOWED_IF),
        (seccomp.ERRNO(0), _always(_IGNORED)),
        (seccomp.ERRNO(errno.EPERM), _always(_FORBIDDEN)),
        (seccomp.NOTIFY if listens else seccomp.ERRNO(errno.EAGAIN), _COUNTED),
    ]
    if session:
        tables += [
            (seccomp.ALLOW, _always(_SESSION_ALLOWED) | _SESSION_ALLOWED_IF),
            (seccomp.ERRNO(0), _always(_SESSION_IGNORED)),
            (seccomp.ERRNO(errno.EPERM), _always(_SESSION_FORBIDDEN)),
            (seccomp.ERRNO(errno.EOPNOTSUPP), _always(_SESSION_UNSUPPORTED)),
            (seccomp.NOTIFY, _always(_SESSION_HELD)),
        ]
    latest = {name: (action, cases) for action, table in tables for name, cases in table.items()}
    held = _OPENS_A_TERMINAL.items() if session else ()
    for name, (action, cases) in (*latest.items(), *((n, (seccomp.NOTIFY, c)) for n, c in held)):
        if seccomp.resolve_syscall(seccomp.Arch.NATIVE, name) == -1:
            continue  # Newer than this libseccomp.
        for case in cases:
            tests = [seccomp.Arg(at, seccomp.MASKED_EQ, mask, value) for at, mask, value in case]
            program.add_rule(action, name, *tests)
    with tempfile.TemporaryFile() as file:
        program.export_bpf(file)
        file.seek(0)
        return file.read()


def _always(names: str) -> dict[str, list[list[Condition]]]:
    return {name: [[]] for name in names.split()}
