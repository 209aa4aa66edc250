"""The providers' APIs. These routes are all that the gateway forwards."""

from billing.gateway.dialects.messages import MESSAGES
from billing.gateway.dialects.responses import RESPONSES

METERED = {dialect.path: dialect for dialect in (MESSAGES, RESPONSES)}
COUNTING = {dialect.count_path: dialect for dialect in (MESSAGES, RESPONSES)}
