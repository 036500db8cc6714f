"""The `versus` program."""

import signal

# Until `main` takes the signals over, Ctrl-C ends the program quietly rather than with a traceback.
if signal.getsignal(signal.SIGINT) is signal.default_int_handler:
    signal.signal(signal.SIGINT, signal.SIG_DFL)

from versus.cli.main import main

if __name__ == "__main__":
    main()
