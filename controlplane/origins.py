"""The public URL as a browser writes it in an Origin header. Usable before Django is set up."""

import re

_DEFAULT_PORTS = {"http": ":80", "https": ":443"}


def public_origin(typed: str) -> str:
    url = typed.strip().rstrip("/").lower()
    if not url:
        return ""
    found = re.fullmatch(r"(https?)://([a-z0-9.-]+|\[[0-9a-f:.]+\])(:\d+)?", url)
    if not found:
        raise ValueError("SHIFTBOSS_PUBLIC_URL is a scheme and a host with no path, such as https://shiftboss.example")
    return url.removesuffix(_DEFAULT_PORTS[found[1]])
