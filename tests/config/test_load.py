import pytest

from spamd.config import load
from spamd.config.example import example_file
from spamd.config.load import ConfigError, find_config, load_settings
from spamd.config.reference import reference_page
from spamd.config.settings import Settings
from tests.site import ROOT


def read(folder, text):
    path = folder / "spamd.yaml"
    path.write_bytes(text if isinstance(text, bytes) else text.encode())
    return load_settings(path)


def faults(folder, text):
    with pytest.raises(ConfigError) as error:
        read(folder, text)
    return str(error.value).replace(f"{folder}/", "").splitlines()


def test_example_is_current_and_holds_the_defaults():
    path = ROOT / "config/spamd.yaml"
    assert path.read_text() == example_file(), "run `make example`"
    assert (ROOT / "docs/settings.md").read_text() == reference_page(), "run `make example`"
    assert load_settings(path) == Settings()


@pytest.mark.parametrize("text", ["", "# nothing\n", "---\n", "thresholds:\n  # tag: 0.5\n"])
def test_empty_file_or_section_gives_the_defaults(folder, text):
    assert read(folder, text) == Settings()


def test_no_file_is_needed(folder, monkeypatch):
    monkeypatch.delenv("SPAMD_CONFIG", raising=False)
    monkeypatch.setenv("XDG_STATE_HOME", str(folder))
    monkeypatch.setattr(load, "SYSTEM_FILE", folder / "system.yaml")
    assert load_settings(find_config(None)) == Settings(state_dir=f"{folder}/spamd-filter")
    (folder / "system.yaml").touch()
    assert find_config(None).name == "system.yaml"
    monkeypatch.setenv("SPAMD_CONFIG", "environment.yaml")
    assert find_config(None).name == "environment.yaml"
    assert find_config("given.yaml").name == "given.yaml"


def test_all_faults_are_reported_at_once_with_their_lines(folder):
    text = (
        "treshold: 1\nworkers: many\nthresholds:\n  tag: 0.95\n  reject: 0.9\n"
        "workers: 2\nscan: 5\ntraining:\n  spam: {a: b}\n  prior: 0.5\nlisten.milter: a:1\n"
    )
    assert faults(folder, text) == [
        'spamd.yaml:1: unknown setting "treshold"; did you mean "thresholds"?',
        'spamd.yaml:2: workers must be auto, or a whole number from 1 to 256, not "many"',
        "spamd.yaml:5: thresholds.reject (0.9) is below thresholds.tag (0.95): "
        "ham would be refused",
        "spamd.yaml:6: workers is already set on line 2",
        'spamd.yaml:7: scan must hold settings, such as "limit_mib: ...", not "5"',
        "spamd.yaml:9: training.spam must be a list of paths, or of URLs such as "
        "imaps://USER@HOST/FOLDER, with no password, not a mapping",
        'spamd.yaml:10: unknown setting "training.prior"; '
        'did you mean "training.naive_bayes.prior"?',
        'spamd.yaml:11: unknown setting "listen.milter"; write "milter:" indented, on a line below '
        "its section",
    ]


@pytest.mark.parametrize(
    ("text", "cause"),
    [
        ("thresholds: {tag: 95}", "from 0 to 1"),
        ("thresholds: {tag: .nan}", "from 0 to 1"),
        ("thresholds: {tag: yes}", "from 0 to 1"),
        ("thresholds: {reject: off}", "null for never"),
        ("thresholds: {reject: 0.9}", "below thresholds.tag (0.95)"),
        ("reject: {action: quarantine}", "nothing is held"),
        ("workers: 0", "from 1 to 256"),
        ("workers: true", "from 1 to 256"),
        ("state_dir:", "not empty"),
        ("listen: {milter: 7830}", "host:port"),
        ("listen: {milter: 'localhost:65536'}", "host:port"),
        ("listen: {milter: 'inet:7830@localhost'}", "host:port"),
        ("state_dir: !!python/name:os.system", "must be a path"),
        ("exempt: {authenticated: !!bool maybe}", "true or false"),
        ('workers: !!int ""', "whole number"),
        ("state_dir: !!timestamp x", "must be a path"),
        (r'state_dir: "\ud800"', "must be a path"),
        (r'state_dir: "\U00110000"', "escape"),
        ("thresholds:\nreject: 0.99", 'indent it below "thresholds:"'),
        ("training: {spam: [*/Junk]}", "must be in quotes"),
        ("training: {ignore_subject_tags: [SPAM]}", "each in quotes"),
        ("- a list", "must hold settings"),
        ("thresholds:\n\ttag: 0.9", ":2: YAML allows no tab"),
        ("workers: 1\n---\nworkers: 2", ":2: not valid YAML"),
        (b"workers: 1\n# caf\xe9", ":2: not UTF-8"),
        pytest.param("[" * 5000, "nested too deeply", id="deep"),
        pytest.param("#" * (2 << 20), "over the limit", id="long"),
    ],
)
def test_fault_names_its_cause(folder, text, cause):
    (fault,) = faults(folder, text)
    assert cause in fault


@pytest.mark.parametrize(
    "reply",
    [
        "250 ok",
        "550",
        "550 ",
        "550-a",
        "550 4.7.1 a",
        "550 1 too many",
        "550 a\\nb",
        "550 a\\n",
        "550 é",
    ],
)
def test_reply_that_postfix_would_take_for_a_failure_is_refused(folder, reply):
    assert "reject.reply must be" in faults(folder, f'reject:\n  reply: "{reply}"')[0]


@pytest.mark.parametrize(
    "save",
    [
        lambda text: "\ufeff" + text.replace("\n", "\r\n"),
        lambda text: text.encode("utf-16"),
        lambda text: text.replace("\n", "  \n\n"),
        lambda text: text.replace("0.999", '"0.999"'),
        str.upper,
    ],
)
def test_file_as_people_save_it(folder, save):
    text = "workers: auto\nthresholds:\n  reject: 0.999\nreject:\n  action: quarantine\n"
    assert read(folder, save(text)) == read(folder, text) != Settings()


def test_no_break_space_from_a_web_page_is_named(folder):
    assert "spamd.yaml:1: has a no-break space" in faults(folder, "workers:\xa02\nscan:")[0]


def test_paths_start_from_the_file_and_one_needs_no_list(folder):
    settings = read(folder, "state_dir: state\ntraining:\n  spam: Junk\n  ham: [/a, b]")
    assert settings.state_dir == f"{folder}/state"
    assert settings.training.spam == (f"{folder}/Junk",)
    assert settings.training.ham == ("/a", f"{folder}/b")


@pytest.mark.parametrize(
    ("line", "fault"),
    [
        ("ham: imaps://one:hunter2@host", 'with no password, not "imaps://one:...@host"'),
        ("ham: pop3://one@host", "URLs such as"),
        ("ham: imaps://one@host", "set training.imap.password_file"),
        ("report_networks: [192.0.2.1/24]", "by their first address"),
        ("collect: true", "needs training.reports"),
        ("max_samples: 99", "leaves no room"),
        ("grace_days: 200", "expires unlearnt"),
        ("{ham: a/cur, spam: a/cur}", "cannot be in both"),
    ],
)
def test_training_settings_that_cannot_work(folder, line, fault):
    (found,) = faults(folder, f"training:\n  {line}\n")
    assert found.startswith("spamd.yaml:2: ")
    assert fault in found


def test_only_the_listeners_that_are_named_are_opened(folder):
    for text in ("", "listen:\n"):
        assert read(folder, text).listen.addresses() == {"milter": "127.0.0.1:7830"}
    assert read(folder, "listen: {spamc: '[::1]:783'}").listen.addresses() == {"spamc": "[::1]:783"}


@pytest.mark.parametrize(
    ("text", "fault", "remedy"),
    [
        ("listen: {milter: 0.0.0.0:7830}", "in milter.clients", "milter: {clients: 192.0.2.1}"),
        ("listen: {proxy: mx.example.org:25}", "in proxy.clients", "proxy: {clients: 10.0.0.0/8}"),
        ("listen: {spamc: '[::]:783'}", "in spamc.clients", "spamc: {clients: '2001:db8::/32'}"),
        ("spamc: {tell: true}", "without listen.spamc", "listen: {spamc: localhost:783}"),
        (
            "listen: {proxy: 127.0.0.1:10025}\nthresholds: {reject: 0.99}",
            "bounced to a forged sender",
            "proxy: {position: before-queue}",
        ),
        ("listen: {milter: null}", "names no listener", None),
        ("listen: {milter: unix:/a, spamc: unix:/a}", "same address as listen.milter", None),
        ("proxy: {clients: 0.0.0.0/0}", "lets everybody in", None),
        (
            "listen: {spamc: unix:/a}\nthresholds: {reject: 1}\nreject: {action: quarantine}",
            "only the milter",
            None,
        ),
    ],
)
def test_listeners_that_would_be_open_or_have_no_effect(folder, text, fault, remedy):
    (found,) = faults(folder, text)
    assert fault in found
    if remedy:
        read(folder, f"{text}\n{remedy}")
