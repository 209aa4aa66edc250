import os
import sys
import threading
from base64 import b64decode

import pytest
from django.utils import timezone

from controlplane import datadir
from controlplane.credentials import lookup, vault
from controlplane.credentials.models import Secret
from controlplane.errors import Refused
from controlplane.teams.models import Team
from runs.sweep import sweep
from tests.support.api import outcome
from tests.support.vault import call_as, shiftboss, start
from tests.support.waiting import eventually, free_port
from tests.twins.anthropic import KEY
from tests.twins.kms import KmsTwin

DOWN = (503, "KMSInternalException")


@pytest.fixture(scope="module")
def server():
    with KmsTwin() as twin:
        yield twin


@pytest.fixture(autouse=True)
def kms(server, monkeypatch, settings):
    for name in [name for name in os.environ if name.startswith("AWS_")]:
        monkeypatch.delenv(name)
    for name, value in server.env.items():
        monkeypatch.setenv(name, value)
    server.reset()
    settings.KMS_KEY_ID = server.new_key()
    return server


def wrapped_by():
    return set(Secret.objects.values_list("master_key_id", flat=True))


def test_kms_wraps_the_data_key_for_its_owner_and_never_sees_the_secret(owner, kms, settings):
    secret = vault.seal(owner.team, KEY, owner.user)

    assert (vault.reveal(secret), wrapped_by()) == (KEY, {f"kms:{settings.KMS_KEY_ID}"})
    _, sent = next(call for call in kms.calls if call[0] == "Encrypt")
    assert sent["EncryptionContext"] == {"shiftboss:owner": f"team:{owner.team_id}/person:{owner.user_id}"}
    assert len(b64decode(sent["Plaintext"])) == 32 != len(KEY)
    secret.person = None
    with pytest.raises(Refused, match="another owner"):
        vault.reveal(secret)


def test_a_secret_stays_with_its_key_when_the_alias_moves(owner, kms, settings):
    first, alias = settings.KMS_KEY_ID, "arn:aws:kms:eu-west-1:123456789012:alias/shiftboss"
    kms.client().create_alias(AliasName="alias/shiftboss", TargetKeyId=first)
    settings.KMS_KEY_ID = alias
    secret = vault.seal(owner.team, KEY)

    kms.client().update_alias(AliasName="alias/shiftboss", TargetKeyId=kms.new_key())

    assert (vault.reveal(secret), wrapped_by()) == (KEY, {f"kms:{first}"})


def test_calls_share_one_round_trip_for_five_minutes_yet_revoking_is_immediate(api, owner, gateway, kms, clock):
    assert [call_as(owner).status_code for _ in range(3)] == [200] * 3
    assert kms.count("Decrypt") == 1
    clock(timezone.now() + vault.REMOTE_KEY_LIFE)
    assert (call_as(owner).status_code, kms.count("Decrypt")) == (200, 2)

    api("DELETE", f"/credentials/{api.get('/credentials')['items'][0]['id']}")

    assert "has no Anthropic key" in call_as(owner).text


def test_a_slow_kms_holds_up_only_the_calls_that_need_it(owner, join, api_of, twin, kms, in_background, settings):
    settings.PRIVATE_ADDRESSES = ["127.0.0.1"]
    other, gate = join("owner", Team.objects.create(name="Others")), threading.Event()
    api_of(other).add_key(twin)
    call_as(other)
    kms.reset()
    kms.before = lambda operation: gate.wait(60) and None

    waiting = [in_background(call_as, owner) for _ in range(3)]
    eventually(lambda: kms.calls)
    assert (call_as(other).status_code, any(call.done() for call in waiting)) == (200, False)
    gate.set()

    assert ([call.result().status_code for call in waiting], kms.count("Decrypt")) == ([200] * 3, 1)


def test_a_run_waits_while_kms_is_down_and_then_goes_on_by_itself(api, work, kms):
    kms.before = lambda operation: DOWN

    run = work(api.start(mode="chat"))
    assert outcome(run) == ("waiting", "credential")
    assert "AWS KMS, which holds the master key, does not answer" in run["message"]
    assert api.get("/credentials")["items"][0]["problem"] == ""

    kms.reset()
    eventually(lambda: sweep() or api.run(run["id"])["status"] == "queued")
    assert work(run["id"])["status"] == "succeeded"


@pytest.mark.parametrize(("failure", "said"), [(DOWN, "does not answer"), ((400, "DisabledException"), "is enabled")])
def test_a_failure_of_kms_is_named_and_loses_nothing(api, owner, twin, kms, failure, said):
    key = api.add_key(twin)
    kms.before = lambda operation: failure

    assert said in api.post(f"/credentials/{key['id']}/rotate", secret="new", expect=503)["detail"]
    assert said in api.post(f"/credentials/{key['id']}/test")["detail"]
    with pytest.raises(Refused, match=said):
        lookup.secrets_of(owner.team_id)
    kms.reset()
    assert api.post(f"/credentials/{key['id']}/test")["ok"]


def test_a_missing_extra_is_named(api, monkeypatch):
    monkeypatch.setitem(sys.modules, "boto3", None)

    assert "`kms` extra" in api.post("/credentials", provider="anthropic", secret=KEY, expect=503)["detail"]


def test_a_rotation_names_a_kms_that_it_cannot_use(owner, settings):
    assert "whole ARN" in shiftboss("rotate-keys", expect=1, SHIFTBOSS_KMS_KEY_ID="alias/no-region")
    closed = {"AWS_ENDPOINT_URL": f"http://127.0.0.1:{free_port()}", "SHIFTBOSS_KMS_KEY_ID": settings.KMS_KEY_ID}
    assert "does not answer" in shiftboss("rotate-keys", expect=1, **closed)


def test_nothing_is_rewrapped_under_a_key_that_may_not_decrypt(owner, kms, settings):
    key_id, settings.KMS_KEY_ID = settings.KMS_KEY_ID, ""
    vault.seal(owner.team, KEY)
    before = wrapped_by()
    kms.before = lambda operation: operation == "Decrypt" and (400, "AccessDeniedException")

    assert "kms:Decrypt" in shiftboss("rotate-keys", expect=1, SHIFTBOSS_KMS_KEY_ID=key_id)
    assert wrapped_by() == before


@pytest.mark.team
def test_secrets_move_to_kms_and_back_through_a_rotation_that_is_killed(owner, kms, settings):
    key_id, settings.KMS_KEY_ID = settings.KMS_KEY_ID, ""
    values = [f"value {number}" for number in range(5)]
    for value in values:
        vault.seal(owner.team, value)

    assert "Rewrapped 5 secrets" in shiftboss("rotate-keys", SHIFTBOSS_KMS_KEY_ID=key_id)
    assert "--leave-kms" in shiftboss("rotate-keys", expect=1)
    assert wrapped_by() == {f"kms:{key_id}"}

    kms.reset()
    gate = threading.Event()
    kms.before = lambda operation: kms.count("Decrypt") == 3 and gate.wait(60) and None
    with start("rotate-keys", "--leave-kms") as rotation:
        eventually(lambda: kms.count("Decrypt") == 3)
        rotation.kill()
    gate.set()
    kms.reset()
    assert (len(wrapped_by()), lookup.secrets_of(owner.team_id)) == (2, values)
    new, _old = datadir.read_keys(settings.DATA_DIR / "master.key")

    assert "Rewrapped 3 secrets" in shiftboss("rotate-keys", "--leave-kms")
    kms.reset()
    assert (lookup.secrets_of(owner.team_id), kms.calls) == (values, [])
    assert (settings.DATA_DIR / "master.key").read_text() == new
