"""Write docs/settings.md from the settings. `make example` runs this."""

from itertools import groupby

from spamd.config.schema import Setting, all_settings

_HEADING = """\
# Settings

Every setting of [the configuration file](configuration.md). `make example` writes this page, and
[config/spamd.yaml](../config/spamd.yaml), from the code.
"""


def reference_page() -> str:
    lines = [_HEADING]
    for section, settings in groupby(all_settings(), lambda each: each.name.rpartition(".")[0]):
        lines += [
            f"## {section or 'At the top'}\n",
            "| Setting | Default | Meaning |",
            "| --- | --- | --- |",
        ]
        lines += [*map(_row, settings), ""]
    return "\n".join(lines)


def _row(setting: Setting) -> str:
    meaning = setting.manual_entry.replace("*", r"\*")
    return f"| `{setting.name}` | `{setting.default_text}` | {meaning} |"


if __name__ == "__main__":
    print(reference_page(), end="")
