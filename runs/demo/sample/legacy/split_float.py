def split(total: float, people: int) -> list[float]:
    return [round(total / people, 2)] * people
