"""Leaving the digest, and coming back. A reader's link holds their signed address, so it needs no login."""

from django.core import signing

from dashboards.kit.scope import link
from dashboards.notify.message import absolute
from dashboards.notify.models import Unsubscribed

UNSUBSCRIBE_PLACEHOLDER = "https://unsubscribe.invalid/"  # stands for each reader's own link in the stored digest
_SALT = "digest-unsubscribe"


def unsubscribe_url(address: str) -> str:
    token = signing.dumps(address, salt=_SALT)
    return absolute(link("unsubscribe", token))


def address_in(token: str) -> str | None:
    """None unless ciwatch signed it."""
    try:
        return signing.loads(token, salt=_SALT)
    except signing.BadSignature:
        return None


def stop(address: str) -> None:
    Unsubscribed.objects.get_or_create(address=address)


def resume(address: str) -> None:
    Unsubscribed.objects.filter(address=address).delete()


def is_stopped(address: str) -> bool:
    return Unsubscribed.objects.filter(address=address).exists()
