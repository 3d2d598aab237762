"""How the commands that change the samples or the model begin."""

import os

from spamd.cli.terminal import USAGE, CommandError
from spamd.config.load import find_config, load_settings
from spamd.config.settings import Settings
from spamd.state.backups import hand_backups_to_trainer
from spamd.state.owners import become_trainer


def begin_as_trainer(config: str | None, *, with_backups: bool = False) -> Settings:
    settings = load_settings(find_config(config))
    if settings.sharing.role == "follow":
        raise CommandError("this host follows a store; run this on the host that trains", USAGE)
    if with_backups and not os.geteuid():
        hand_backups_to_trainer(settings.state_dir)
    become_trainer(settings.state_dir)
    return settings
