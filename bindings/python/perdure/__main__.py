"""The `perdure` command, which the package carries."""

import signal
import sys

from perdure._native import run_command


def main() -> int:
    # Python's own handler would act only once the command had returned.
    if signal.getsignal(signal.SIGINT) is signal.default_int_handler:
        signal.signal(signal.SIGINT, signal.SIG_DFL)
    # -P keeps a folder named perdure in the working directory from being taken for the package.
    return run_command([sys.executable, "-P", "-m", "perdure"], ["perdure", *sys.argv[1:]])


if __name__ == "__main__":
    sys.exit(main())
