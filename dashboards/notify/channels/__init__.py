"""One module for each channel, with `send(channel, message)`, which raises Undeliverable."""

from collections.abc import Callable

from dashboards.notify.channels import email, lark, slack, webhook
from dashboards.notify.config import Channel
from dashboards.notify.message import Item, Message
from dashboards.notify.wording import REACHED, Occasion

SENDERS: dict[str, Callable[[Channel, Message], None]] = {
    "slack": slack.send,
    "lark": lark.send,
    "email": email.send,
    "webhook": webhook.send,
}


def send_test_message(channel: Channel) -> None:
    message = Message([Item(Occasion.TEST, REACHED.in_language(channel.language))], channel.language)
    if channel.type == "email":
        email.send(channel, message, must_reach_all=True)
    else:
        SENDERS[channel.type](channel, message)
