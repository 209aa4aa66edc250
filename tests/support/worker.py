from runs import engine, leases


def advance(run_id):
    """What a worker does when this run is next in line."""
    if lease := leases.claim(run_id):
        engine.advance(lease)
