"""Refusals whose message is meant for the person who asked: it names the cause and the next step."""


class Refused(Exception):
    status = 400


class Invalid(Refused):
    status = 422


class Forbidden(Refused):
    status = 403


class OverRole(Invalid):
    """A value that only a higher role may give. A page shows it on the form, like any other bad value."""

    status = 403


class Conflict(Refused):
    status = 409
