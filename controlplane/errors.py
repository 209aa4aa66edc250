"""Refusals whose message is meant for the person who asked: it names the cause and the next step."""


class Refused(Exception):
    status = 400


class Invalid(Refused):
    status = 422


class Forbidden(Refused):
    status = 403


class Conflict(Refused):
    status = 409
