"""Accounts, invitations and API tokens. A link or a token is shown once, in the answer to the form that made it."""

from typing import NamedTuple

from django import forms
from django.contrib import messages
from django.contrib.auth.models import User
from django.db.models import Count
from django.http import HttpRequest, HttpResponse, QueryDict
from django.views.decorators.http import require_POST

from ciwatch.access import accounts
from ciwatch.access.accounts import Role, role_of
from ciwatch.access.middleware import needs_login
from ciwatch.access.views import one_time_link
from ciwatch.administration.fields import check_is_no_secret
from ciwatch.administration.pages.frame import action, author_of, back, posted, saying_errors, settings_page, shown
from ciwatch.models import ApiToken
from dashboards.kit.confirmations import confirm
from dashboards.kit.pages import Page
from dashboards.kit.scope import Scope, whole_number
from dashboards.notify.channels import email
from ingest.errors import UserError, in_words
from ingest.variables import variable

ROLES = [(role.value, role.value.capitalize()) for role in Role]
SCOPES = [
    (ApiToken.Scope.READ, "Read"),
    (ApiToken.Scope.UPLOAD, "Upload results"),
    (ApiToken.Scope.ACT, "Read and act"),
]


class InvitationForm(forms.Form):
    name = forms.CharField(label="Name to sign in with", max_length=150, validators=[check_is_no_secret])
    role = forms.ChoiceField(choices=ROLES)
    address = forms.EmailField(label="Mail the link to", help_text="Optional.", required=False)

    def __init__(self, data: QueryDict | None = None) -> None:
        super().__init__(data, auto_id="invitation-%s")
        if not variable("EMAIL_URL"):
            del self.fields["address"]


class TokenForm(forms.Form):
    name = forms.CharField(label="What it is for", max_length=150, validators=[check_is_no_secret])
    scope = forms.ChoiceField(label="It may", choices=SCOPES)


class Person(NamedTuple):
    user: User
    role: Role
    has_provider: bool  # signs in with GitHub or OIDC
    is_reader: bool


class ShownOnce(NamedTuple):
    text: str
    secret: str


def _people(request: HttpRequest) -> list[Person]:
    users = User.objects.filter(is_active=True).annotate(providers=Count("socialaccount")).order_by("username")
    return [Person(user, role_of(user), user.providers > 0, user.pk == request.user.pk) for user in users]


def _page(request: HttpRequest, scope: Scope, **more: object) -> Page:
    context = {
        "people": _people(request),
        "roles": ROLES,
        "tokens": ApiToken.objects.order_by("name"),
        "invitation_form": InvitationForm(),
        "token_form": TokenForm(auto_id="token-%s"),
        "has_login": needs_login(request),
    }
    return shown(scope, "people", "people", context | more)


def _link_for(user: User) -> ShownOnce:
    return ShownOnce(
        f"With this link {user.username} chooses a password. It works once, for a day.", one_time_link(user)
    )


@settings_page
def list_or_invite(request: HttpRequest, scope: Scope) -> Page:
    form = InvitationForm(posted(request))
    if not form.is_valid():
        return _page(request, scope, invitation_form=form)

    name = form.cleaned_data["name"]
    try:
        known = accounts.named(name)
        if known and known.is_active:
            raise UserError(f"{known.username} has an account; change its role, or make a new link, in the list.")
        user = accounts.add(name, Role(form.cleaned_data["role"]), author_of(request))
    except UserError as error:
        form.add_error("name", str(error))
        return _page(request, scope, invitation_form=form)

    if address := form.cleaned_data.get("address"):
        _mail_invitation(request, user, address)
    return _page(request, scope, shown_once=_link_for(user))


def _mail_invitation(request: HttpRequest, user: User, address: str) -> None:
    text = (
        f"You have an account at ciwatch, named {user.username}, as {role_of(user)}.\n\n"
        f"Choose its password with this link, which works once, for a day:\n{one_time_link(user)}\n"
    )
    try:
        email.mail([address], "[ciwatch] Your invitation", text)
    except UserError as error:
        messages.error(request, f"The account was made, but no letter went; pass the link on. {in_words(error)}")
    else:
        confirm(request, f"The link was mailed to {address}.")


def _other_account(request: HttpRequest) -> User:
    user = User.objects.filter(pk=whole_number(request.POST.get("id", ""), "The id"), is_active=True).first()
    if not user:
        raise UserError("That account has been removed.")
    if user.pk == request.user.pk:  # so an administrator always remains
        raise UserError("You cannot change or remove your own account; ask another administrator.")
    return user


@action("people")
def act_on_person(request: HttpRequest) -> None:
    user = _other_account(request)
    if "remove" in request.POST:
        accounts.remove(user, author_of(request))
        confirm(request, f"{user.username} was removed, and is signed out.")
    elif request.POST.get("role") in dict(ROLES):
        accounts.set_role(user, Role(request.POST["role"]), author_of(request))
        confirm(request, f"The role of {user.username} is now {role_of(user)}.")


@require_POST
@settings_page
def new_link(request: HttpRequest, scope: Scope) -> Page | HttpResponse:
    with saying_errors(request):
        user = _other_account(request)
        if user.socialaccount_set.exists():  # type: ignore[attr-defined]
            raise UserError(f"{user.username} signs in with a provider, whose checks a password would get around.")
        accounts.end_earlier_links(user, author_of(request))
        return _page(request, scope, shown_once=_link_for(user))
    return back(request, scope, "people")


@require_POST
@settings_page
def new_token(request: HttpRequest, scope: Scope) -> Page:
    form = TokenForm(request.POST, auto_id="token-%s")
    if form.is_valid():
        name = form.cleaned_data["name"]
        try:
            secret = accounts.create_token(name, form.cleaned_data["scope"], author_of(request))
        except UserError:
            form.add_error("name", "Another token has this name.")
        else:
            return _page(request, scope, shown_once=ShownOnce(f"This is the token {name}.", secret))
    return _page(request, scope, token_form=form)


@action("people")
def revoke_token(request: HttpRequest) -> None:
    token = ApiToken.objects.filter(pk=whole_number(request.POST.get("id", ""), "The id")).first()
    if not token:
        raise UserError("That token has been revoked.")
    accounts.revoke_token(token, author_of(request))
    confirm(request, f"{token.name} was revoked.")
