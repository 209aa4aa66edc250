def split_evenly(total_cents: int, people: int) -> list[int]:
    """Each person's share, as equal as whole cents allow."""
    if people < 1:
        raise ValueError("a bill needs at least one person")
    share = total_cents // people
    return [share] * people
