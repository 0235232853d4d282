#!python
"""The `tailrace` command of the portable wheel. The executable is inside the package, where it finds its libraries."""

import os
import signal
import sys
from importlib.machinery import PathFinder

package = PathFinder.find_spec("tailrace")
assert package is not None and package.origin is not None
executable = os.path.join(os.path.dirname(package.origin), "tailrace")
os.environ.setdefault("TAILRACE_PYTHON", sys.executable)
os.environ.setdefault("TERMINFO_DIRS", "/etc/terminfo:/lib/terminfo:/usr/share/terminfo")  # For the bundled ncurses.
for ignored_by_python in (signal.SIGPIPE, signal.SIGXFSZ):
    signal.signal(ignored_by_python, signal.SIG_DFL)
os.execv(executable, sys.argv)
