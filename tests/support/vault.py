"""A model call, and the command line, on the test's own database and data folder."""

import os
import subprocess

from django.conf import settings
from django.db import connection

from tests.support.money import MODEL, new_token, over
from tests.support.server import SHIFTBOSS

HELLO = {"model": MODEL, "max_tokens": 2000, "messages": [{"role": "user", "content": "Hello"}]}


def call_as(member):
    with over(settings.GATEWAY_SOCKET, new_token(member)) as client:
        return client.post("/v1/messages", json=HELLO)


def start(*arguments, **env):
    name, server = connection.settings_dict["NAME"], os.environ.get("DATABASE_URL", "").rpartition("/")[0]
    database = f"sqlite:///{name}" if connection.vendor == "sqlite" else f"{server}/{name}"
    if not (key_file := settings.DATA_DIR / "master.key").exists():
        key_file.write_text(settings.MASTER_KEY)
    env = os.environ | {"DATABASE_URL": database, "SHIFTBOSS_DATA_DIR": str(settings.DATA_DIR)} | env
    return subprocess.Popen(
        [SHIFTBOSS, *arguments], env=env, text=True, stdout=subprocess.PIPE, stderr=subprocess.STDOUT
    )


def shiftboss(*arguments, expect=0, **env):
    with start(*arguments, **env) as process:
        said = process.communicate()[0]
    assert process.returncode == expect, said
    assert "Traceback" not in said
    return said
