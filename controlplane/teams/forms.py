from collections.abc import Iterator
from contextlib import contextmanager

from django.forms import BaseForm

from controlplane.errors import Conflict, Invalid


@contextmanager
def problems_shown_on(form: BaseForm) -> Iterator[None]:
    """Puts an action's refusal on the form, so that what the person typed is kept."""
    try:
        yield
    except (Conflict, Invalid) as error:
        form.add_error(None, str(error))
