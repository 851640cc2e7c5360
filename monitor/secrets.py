"""Passwords and tokens, which a config points to and never holds."""

import os
from pathlib import Path

from msgspec import Struct

from monitor.errors import UserError


class Secret(Struct, frozen=True, forbid_unknown_fields=True, kw_only=True):
    """Written `{env: NAME}` or `{file: PATH}`."""

    env: str | None = None
    file: str | None = None

    def __post_init__(self) -> None:
        if (self.env is None) == (self.file is None):
            raise UserError("write a secret as {env: NAME} or as {file: PATH}")

    def read(self) -> str:
        if self.env is not None:
            if self.env not in os.environ:
                raise UserError(f"The environment variable {self.env} is not set.")
            return os.environ[self.env]
        try:
            return Path(self.file or "").read_text("utf-8").rstrip("\r\n")
        except OSError as error:
            raise UserError(f"Cannot read the secret in {self.file}: {error.strerror}.") from None
        except UnicodeDecodeError:
            raise UserError(f"The secret in {self.file} is not UTF-8 text.") from None


def reveal(value: str | Secret) -> str:
    return value if isinstance(value, str) else value.read()
