"""Tells an error that only the key's owner can mend from one that passes or is the request's own."""

import re
from typing import Any

from controlplane.credentials.lookup import OpenKey

_KEY_STATUSES = (401, 402, 403)
# OpenAI sends exhausted credit as a 429, or inside a stream.
_KEY_CODES = ("insufficient_quota", "billing_hard_limit_reached", "billing_not_active", "billing_error")
# Anthropic sends it as a 400 that only its words tell apart.
_NO_CREDIT = re.compile(r"(your )?credit balance|you have reached your .{0,30}usage limits", re.IGNORECASE)


def key_trouble(key: OpenKey, status: int, error: dict[str, Any]) -> str | None:
    """The provider's words, safe to store, if it refuses the key or its account."""
    said = str(error.get("message") or "no explanation")
    named = error.get("code") in _KEY_CODES or error.get("type") in _KEY_CODES
    if not (status in _KEY_STATUSES or named or _NO_CREDIT.match(said)):
        return None
    return key.quote(said)
