"""How a page says that its address names nothing."""

from benchlake.dash_app.kit import Child


class NotFoundError(Exception):
    """The reader gets `advice` as the page, with status 404."""

    def __init__(self, advice: Child) -> None:
        super().__init__()
        self.advice = advice
