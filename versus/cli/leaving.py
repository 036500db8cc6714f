"""How a command hands its exit status to the entry point."""

COULD_NOT_RUN = 4


class Finished(BaseException):
    """A command's own exit status. It passes through Typer, whose every exit with 1 is then known not to be ours."""

    def __init__(self, status: int) -> None:
        super().__init__()
        self.status = status
