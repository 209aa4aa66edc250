"""The demo's own team, with the sample repository and a key that leads to the scripted model."""

import shutil
import tempfile
from pathlib import Path

from django.conf import settings
from django.db import transaction

from controlplane.credentials import vault
from controlplane.credentials.actions import store_model_key
from controlplane.credentials.models import ModelKey, Provider, Secret
from controlplane.teams.actions import add_member
from controlplane.teams.models import Membership, Role, Team
from runs.repositories.actions import RepositorySettings, add_repository
from runs.workspaces.git import git


@transaction.atomic
def open_demo(owner: Membership, model_url: str) -> Membership:
    team = Team.objects.get_or_create(is_demo=True, defaults={"name": "Demo"})[0]
    member = team.memberships.filter(user=owner.user).first() or add_member(team, owner.user.email, Role.OWNER)
    key = ModelKey(provider=Provider.ANTHROPIC, base_url=model_url, may_be_private=True)
    store_model_key(member, key, vault.Draft(team, "scripted-model"))
    add_repository(member, str(_sample_remote()), RepositorySettings())
    return member


def close_demo() -> None:
    """The scripted model's port may belong to something else by now."""
    Secret.objects.filter(modelkey__team__is_demo=True).delete()


def _sample_remote() -> Path:
    remote: Path = settings.DATA_DIR / "demo" / "tally.git"
    if not remote.exists():
        remote.parent.mkdir(exist_ok=True)
        with tempfile.TemporaryDirectory(dir=remote.parent) as scratch:
            work = Path(scratch, "work")
            shutil.copytree(Path(__file__).with_name("sample"), work, ignore=shutil.ignore_patterns("__pycache__"))
            git(work, "init", "-q", "--initial-branch=main")
            git(work, "add", "-A")
            git(work, "-c", "user.name=Shiftboss", "-c", "user.email=shiftboss@localhost", "commit", "-qm", "Add tally")
            git(Path(scratch), "clone", "-q", "--bare", "work", "bare")
            Path(scratch, "bare").rename(remote)
    return remote
