import os

from controlplane.cli.installation import prepare


def open_installation(folder):
    """A fresh data folder, which this process and its children share. Returns its owner."""
    os.environ["SHIFTBOSS_DATA_DIR"] = str(folder / "data")
    for name in ("DATABASE_URL", "REDIS_URL"):  # They may name an installation that is in use.
        os.environ.pop(name, None)
    return prepare()
