from datetime import datetime

from django.db.models import QuerySet
from django.shortcuts import get_object_or_404
from ninja import Router, Schema, Status
from ninja.pagination import paginate
from pydantic import Field

from controlplane.credentials import actions
from controlplane.credentials.models import ModelKey, Provider
from controlplane.teams.api import ApiRequest, Body

router = Router(tags=["credentials"])


class CredentialIn(Body):
    provider: Provider
    secret: str
    base_url: str | None = None
    personal: bool = False


class CredentialOut(Schema):
    id: int
    provider: str
    base_url: str
    last_four: str
    owner: str | None = Field(None, validation_alias="owner.email")
    problem: str
    created_at: datetime


@router.post("/credentials", response={201: CredentialOut})
def add_credential(request: ApiRequest, body: CredentialIn) -> Status[ModelKey]:
    key = actions.add_model_key(request.auth, body.provider, body.secret, body.base_url or "", personal=body.personal)
    return Status(201, key)


@router.get("/credentials", response=list[CredentialOut])
@paginate
def list_credentials(request: ApiRequest) -> QuerySet[ModelKey]:
    return ModelKey.objects.seen_by(request.auth)


@router.delete("/credentials/{int:key_id}", response={204: None})
def remove_credential(request: ApiRequest, key_id: int) -> Status[None]:
    actions.remove_model_key(request.auth, get_object_or_404(ModelKey.objects.seen_by(request.auth), pk=key_id))
    return Status(204, None)
