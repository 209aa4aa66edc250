from datetime import timedelta

from django.core.exceptions import ValidationError
from django.core.validators import validate_email
from django.db import transaction
from django.utils import timezone

from controlplane.errors import Invalid
from controlplane.teams import tokens
from controlplane.teams.models import ApiToken, AuditEntry, Membership, Role, SignInLink, Team, User

SIGN_IN_LINK_LIFE = timedelta(hours=12)


def audit(member: Membership, action: str, **details: object) -> None:
    AuditEntry.objects.create(team=member.team, actor=member.user, action=action, details=details)


@transaction.atomic
def ensure_first_owner() -> Membership:
    owner = Membership.objects.filter(role=Role.OWNER, team__is_demo=False).order_by("id").first()
    return owner or add_member(Team.objects.create(name="My team"), "owner@localhost", Role.OWNER)


@transaction.atomic
def add_member(team: Team, email: str, role: Role | None, name: str = "") -> Membership:
    """Adds the person to the team. If they are in it already, changes only what is given."""
    email = email.strip().lower()
    try:
        validate_email(email)
    except ValidationError:
        raise Invalid(f"{email!r} is not an email address.") from None
    user, _ = User.objects.get_or_create(email=email, defaults={"name": email.partition("@")[0].title()})
    if name.strip():
        user.name = name.strip()[:150]
        user.save(update_fields=["name"])
    member, _ = Membership.objects.update_or_create(
        team=team, user=user, defaults={"role": role} if role else {}, create_defaults={"role": role or Role.MEMBER}
    )
    if not team.memberships.filter(role=Role.OWNER).exists():
        raise Invalid(f"{team} would be left without an owner. Make someone else its owner first.")
    audit(member, "member.set", role=member.role)
    return member


@transaction.atomic
def create_api_token(member: Membership, name: str) -> str:
    token = tokens.new_token("sb_")
    ApiToken.objects.create(member=member, name=name, digest=tokens.digest(token))
    audit(member, "token.created", name=name)
    return token


@transaction.atomic
def revoke_api_token(token: ApiToken) -> None:
    audit(token.member, "token.revoked", name=token.name)
    token.delete()


def create_sign_in_token(member: Membership) -> str:
    token = tokens.new_token()
    SignInLink.objects.filter(expires_at__lt=timezone.now()).delete()
    SignInLink.objects.create(member=member, digest=tokens.digest(token), expires_at=timezone.now() + SIGN_IN_LINK_LIFE)
    return token


@transaction.atomic
def redeem_sign_in_token(token: str) -> Membership | None:
    links = SignInLink.objects.filter(digest=tokens.digest(token), expires_at__gt=timezone.now())
    link = links.first()
    if link is None or links.delete()[0] != 1:
        return None
    audit(link.member, "signed_in")
    return link.member
