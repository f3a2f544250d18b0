"""Nothing secret is sent, stored or shown."""

import json
import zlib

import pytest
from hypothesis import given
from hypothesis import strategies as st
from support.models import answer, finding
from support.world import fake_key, variant

from secondsig.repo.withheld import is_credential
from secondsig.system.secrets import Masker

PEM_LINES = [fake_key("", 64, seed) for seed in range(20)]
PEM = "\n".join(["-----BEGIN RSA " + "PRIVATE KEY-----", *PEM_LINES, "-----END RSA " + "PRIVATE KEY-----\n"])


def stored(project, *, objects=False):
    files = [path for path in (project.root / ".git" / "secondsig").rglob("*") if path.is_file()]
    wanted = (path for path in files if ("objects" in path.parts) == objects)
    return b"".join(zlib.decompress(path.read_bytes()) if objects else path.read_bytes() for path in wanted)


def test_a_secret_is_masked_on_every_way_out(world, project):
    keys = [fake_key(seed=seed) for seed in range(4)]
    session = project.init().session(f"Use the key {keys[0]} please.")
    session.shell(f"printf '{variant(keys[1])}' > calc.py")
    world.reviewer.will(answer(finding(body=f"\x1b[2JIt leaks {keys[2]}.")))
    said = session.stop().block
    session.shell(f"secondsig reply F1 'Only {keys[3]} is real.'")
    said += session.stop().block + project.cli("show", "F1").stdout
    session.shell(f"""printf 'def test_leak():\n    assert "{keys[1]}" == ""\n' > test_leak.py""")
    said += session.stop().block

    everything = said + "".join(world.reviewer.prompts + world.second_look.prompts) + stored(project).decode("latin-1")
    assert "return a + b  # [masked]" in everything
    assert not [key for key in keys if key in everything]
    assert "\x1b" not in said


def test_a_key_cut_by_the_diffs_context_is_still_masked(world, project):
    project.commit({"keys.py": f'KEY = """{PEM}"""\n'})
    project.configure().write({"keys.py": f'KEY = """{PEM}"""\nx = 1\n'})
    assert project.json("review")["open"]
    assert "+x = 1" in world.reviewer.prompts[0]
    assert not [line for line in PEM_LINES if line in world.reviewer.prompts[0]]


def test_withheld_files_and_notebook_outputs_are_named_but_neither_stored_nor_sent(world, project):
    cell = {"cell_type": "code", "source": ["shown_source()"], "outputs": [{"text": "hush-output"}]}
    files = {".env": "hush-env", "private/list.txt": "hush-list", "n.ipynb": json.dumps({"cells": [cell]})}
    project.configure(exclude=["private/"]).write(files)
    assert project.json("review")["open"]
    (prompt,) = world.reviewer.prompts
    assert ".env: a credential file" in prompt
    assert "private/list.txt: excluded by the settings" in prompt
    assert "shown_source()" in prompt
    assert b"shown_source()" in stored(project, objects=True)
    assert b"hush" not in prompt.encode() + stored(project, objects=True)


def test_the_reviewers_checkout_is_masked_on_every_use(world, project):
    key = fake_key()
    project.commit({"old.py": f"k = '{key}'\n", "server.pem": "hush"})
    (project.root / "link").symlink_to(project.root / "old.py")
    project.configure()
    for note in ("one", "two"):
        project.write({"calc.py": variant(note)})
        assert project.json("review")["open"]
        (checkout,) = (world.home / ".cache").glob("secondsig/checkouts/review/*/tree/*")
        assert (checkout / "old.py").read_text() == "k = '[masked]'\n"
        assert key not in (checkout / "link").read_text()
        assert not (checkout / "server.pem").exists()


@pytest.mark.parametrize(
    ("template", "secret"),
    [
        ('api_key = "{}"', fake_key("", 24)),
        ("password: str = '{}'", "Tr0ub4dor&3xyz"),
        ('{{"clientSecret": "{}"}}', fake_key("", 32)),
        ("export SERVICE_TOKEN={}\n", fake_key("", 30)),
        ("url = 'postgres://app:{}@db.internal/app'", fake_key("", 14)),
        ("id = {}", "AKIA" + fake_key("", 16).upper()),
        ("client('{}')", fake_key("sk-proj-", 48)),
        ("é = '{}'", fake_key()),
    ],
)
def test_secrets_are_masked(masker, template, secret):
    assert masker.clean(template.format(secret)) == template.format("[masked]")


@pytest.mark.parametrize(
    "code",
    [
        'api_key = os.environ["API_KEY"]',
        'token = "access_token"',
        'cache_key = "user-profile-v2"',
        'sort_key = "created_at"',
        "call(token=refresh_token_v2)",
        'password = "{password}"',
    ],
)
def test_ordinary_code_is_left_alone(masker, code):
    assert masker.clean(code) == code


def test_the_value_of_a_key_in_the_environment_is_masked(warm_home):
    assert (
        Masker({"HOME": str(warm_home), "MY_TOKEN": "plain-looking-words"}).clean("plain-looking-words") == "[masked]"
    )


def test_masking_keeps_line_numbers(masker):
    @given(st.lists(st.sampled_from([PEM.encode(), fake_key().encode(), b"\xff", "é".encode(), b"\r\n", b"x = 1"])))
    def holds(pieces):
        text = b" ".join(pieces)
        masked = masker.mask(text)
        assert masked.count(b"\n") == text.count(b"\n")
        assert fake_key().encode() not in masked
        assert PEM_LINES[3].encode() not in masked

    holds()


def test_credential_files_are_known_by_name():
    yes = [".env", "api/.env.production", "prod.env", "a/id_rsa", "tls.key", "credentials.json", ".npmrc"]
    yes += [".docker/config.json", "ci/.dockercfg", ".kube/config", ".config/gh/hosts.yml", "client_secret_1.json"]
    no = ["config.json", "locales/auth.json", "ansible/hosts.yml", ".docker/Dockerfile"]
    no += [".env.example", ".env.local.sample", "env.py", "secrets.py", "id_rsa.pub", "keyboard.c", "src/.env.d.ts"]
    assert [path for path in yes + no if is_credential(path)] == yes
