"""Compose example messages from the sentences in examples.toml."""

import random
import tomllib
from email.message import EmailMessage
from importlib.resources import files
from typing import Literal

RECIPIENT = "inbox@example.org"
_SENTENCES_A_MESSAGE = 4


def example_mail(kind: Literal["ham", "spam", "campaign"], numbers: range) -> list[bytes]:
    """One message for each number. A number always gives the same message."""
    topics = tomllib.loads(files("spamd.demo").joinpath("examples.toml").read_text())[kind]
    messages = []
    for number in numbers:
        chance = random.Random(f"{kind} {number}")
        topic = topics[number % len(topics)]
        message = EmailMessage()
        message["From"] = sender = chance.choice(topic["senders"])
        message["To"] = RECIPIENT
        message["Subject"] = chance.choice(topic["subjects"])
        message["Date"] = f"Mon, 05 Jan 2026 {number // 60 % 24:02}:{number % 60:02}:00 +0000"
        message["Message-ID"] = f"<{chance.getrandbits(48):x}@{sender.partition('@')[2]}"
        message["X-Mailer"] = topic["mailer"]
        sentences = chance.sample(topic["sentences"], _SENTENCES_A_MESSAGE)
        message.set_content("\n".join(sentences), cte="7bit")
        messages.append(message.as_bytes())
    return messages
