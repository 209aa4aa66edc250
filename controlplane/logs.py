import logging
import re

_SECRET_PATH = re.compile(r"(/(?:sign-in|join)/)[\w-]+")


class Redacting(logging.Formatter):
    """Django names the path of a request that fails, and the path of a sign-in link or an invitation is a secret."""

    def format(self, record: logging.LogRecord) -> str:
        return _SECRET_PATH.sub(r"\1[redacted]", super().format(record))
