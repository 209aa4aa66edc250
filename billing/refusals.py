"""Why the gateway refuses a call, in a form that code can read."""

from enum import StrEnum

PAUSED = "The team is paused. The run goes on when an admin resumes it."


class Code(StrEnum):
    RUN_BUDGET = "run_budget"
    DAILY_CAP = "daily_cap"
    MONTHLY_CAP = "monthly_cap"
    PERSON_CAP = "person_cap"
    TURN_BUDGET = "turn_budget"
    PAUSED = "paused"
    CREDENTIAL = "credential"
    PROVIDER = "provider"
    GRANT = "grant"
    NO_PRICE = "no_price"
    MODEL_NOT_ALLOWED = "model_not_allowed"
    UNBOUNDED = "unbounded"
    BAD_REQUEST = "bad_request"
    TOO_LARGE = "too_large"
    UNKNOWN_ROUTE = "unknown_route"


# Limits answer 402, which clients do not retry.
_STATUS = {
    Code.RUN_BUDGET: 402,
    Code.DAILY_CAP: 402,
    Code.MONTHLY_CAP: 402,
    Code.PERSON_CAP: 402,
    Code.TURN_BUDGET: 402,
    Code.PAUSED: 402,
    Code.CREDENTIAL: 401,
    Code.GRANT: 401,
    Code.PROVIDER: 502,
    Code.TOO_LARGE: 413,
    Code.UNKNOWN_ROUTE: 404,
}


class CallRefused(Exception):
    def __init__(self, code: Code, message: str) -> None:
        super().__init__(message)
        self.code = code
        self.status = _STATUS.get(code, 400)
