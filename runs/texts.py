"""Text that people type for a run."""

from agents.text import printable
from controlplane.errors import Invalid

MAX_TEXT_BYTES = 100_000


def clean_text(typed: str, what: str, if_empty: str) -> str:
    text = typed.replace("\r\n", "\n")
    if len(text.encode(errors="replace")) > MAX_TEXT_BYTES:
        raise Invalid(f"{what} is over the limit of {MAX_TEXT_BYTES // 1000} kB. Put long material in the repository.")
    text = printable(text).strip()
    if not text:
        raise Invalid(f"{what} is empty. {if_empty}")
    return text
