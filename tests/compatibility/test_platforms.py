"""As near to Windows as a test on Linux gets."""

import subprocess
import sys

# Libraries are loaded first, since they choose by `sys.platform` what they may use.
SCRIPT = """
import importlib, os, pkgutil, signal, sys
import knowlvcs

def import_all():
    for module in pkgutil.walk_packages(knowlvcs.__path__, "knowlvcs."):
        importlib.import_module(module.name)

import_all()
for name in [name for name in sys.modules if name.startswith("knowlvcs.")]:
    del sys.modules[name]
sys.modules.update(dict.fromkeys("fcntl grp posix pty pwd readline resource syslog termios tty".split()))
sys.modules["msvcrt"], sys.platform = type(sys)("msvcrt"), "win32"
for module, names in {
    os: "fork register_at_fork getuid geteuid getpgid killpg setsid fchmod fdatasync pread pwrite statvfs sysconf "
    "uname sched_getaffinity O_CLOEXEC O_DIRECTORY O_DSYNC O_NOFOLLOW O_NONBLOCK O_TMPFILE",
    signal: "SIGALRM SIGBUS SIGHUP SIGKILL SIGPIPE SIGQUIT SIGUSR1 SIGWINCH alarm",
}.items():
    for name in names.split():
        vars(module).pop(name, None)
import_all()
print(*sys.modules)
"""


def test_no_module_needs_posix_to_be_imported():
    imported = subprocess.check_output([sys.executable, "-c", SCRIPT], text=True).split()
    assert {"knowlvcs.files", "knowlvcs.checkout.git_process", "knowlvcs.agents.mcp.server"} <= set(imported)
