"""Write config/spamd.yaml, the commented example, from the settings. `make example` runs this."""

import textwrap

from spamd.config.schema import all_settings

_HEADING = """\
# Every setting of spamd, at its default. Copy this file to /etc/spamd-filter/spamd.yaml and
# change what you need; whatever you leave out keeps its default. Relative paths start from this
# file's folder. SIGHUP applies a change, and the next `spamd train` applies one under `training`.
"""


def example_file() -> str:
    lines = [_HEADING]
    written = set()
    for setting in all_settings():
        *sections, key = setting.name.split(".")
        if sections and tuple(sections) not in written:
            written.add(tuple(sections))
            lines.append(f"{'  ' * (len(sections) - 1)}{sections[-1]}:")
        indent = "  " * len(sections)
        margin = f"{indent}# "
        lines += textwrap.wrap(
            setting.manual_entry,
            96,
            initial_indent=margin,
            subsequent_indent=margin,
            break_on_hyphens=False,
        )
        lines.append(f"{indent}{key}: {setting.default_text}\n")
    return "\n".join(lines)


if __name__ == "__main__":
    print(example_file(), end="")
