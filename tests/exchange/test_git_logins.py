"""Wherever `git ls-remote` can log in, so can a push, and no login goes to another host."""

import base64
import os
import pty
import select

import pytest

from tests.exchange.servers import *  # noqa: F403
from tests.exchange.servers import (
    PASSWORD,
    REF,
    USER,
    certificate,
    configure,
    hide_git,
    http_backend,
    script,
    with_login,
)
from tests.support import git

LOGIN = "Authorization: Basic " + base64.b64encode(f"{USER}:{PASSWORD}".encode()).decode()
ANSWERS = f'case "$1" in Username*) echo {USER};; *) echo {PASSWORD};; esac'


@pytest.fixture
def ana(machine):
    made = machine("ana")
    git(made.root, "init", "-q")
    made.store("Tides")
    return made


@pytest.fixture
def host(http_hub):
    """The HTTP host, with no credential helper to log in to it."""
    git(http_hub.repository, "config", "--global", "--unset", "credential.helper")
    return http_hub


def add(ana, key, *values, scope="--global"):
    for value in values:
        git(ana.root, "config", scope, "--add", key, value)


def with_user(url):
    return url.replace("://", f"://{USER}@")


def logs_in(ana, host, url):
    """Returns the headers of the requests that the push made."""
    git(ana.root, "ls-remote", url)
    host.server.requests.clear()
    assert ana.json("push", url)["pushed"]
    assert host.git("rev-parse", REF)
    return host.server.requests


@pytest.mark.parametrize("spell", [str, with_user])
def test_netrc(ana, host, scratch_home, spell):
    (scratch_home / ".netrc").write_text(f"machine 127.0.0.1 login {USER} password {PASSWORD}\n")
    logs_in(ana, host, spell(host.url))


@pytest.mark.parametrize("setting", ["GIT_ASKPASS", "SSH_ASKPASS", "core.askPass"])
def test_an_askpass_program_runs_without_a_terminal(ana, host, tmp_path, monkeypatch, setting):
    (configure if "." in setting else monkeypatch.setenv)(setting, str(script(tmp_path / "ask", ANSWERS)))
    logs_in(ana, host, host.url)


def test_an_askpass_program_that_never_answers_is_ended(ana, host, tmp_path, monkeypatch):
    os.mkfifo(alive := tmp_path / "alive")
    reader = os.open(alive, os.O_RDONLY | os.O_NONBLOCK)
    monkeypatch.setenv(
        "GIT_ASKPASS", str(script(tmp_path / "ask", f"exec 3>'{alive}'; echo up >&3; sleep 600"))
    )
    configure("knowl.timeout", "2")
    assert "timed out" in ana.refuse("push", host.url)
    os.set_blocking(reader, True)
    with open(reader, "rb") as said:
        assert said.read() == b"up\n"  # The pipe ends only once the program has gone.


@pytest.mark.parametrize("second", ["X-Team: ferry", "X-Tag: two"])
def test_every_extra_header_is_sent(ana, host, second):
    add(ana, f"http.{host.url}.extraHeader", LOGIN, "X-Tag: one", second)
    for headers in logs_in(ana, host, host.url):
        assert [f"{name}: {value}" for name, value in headers.items() if name.startswith("X-")] == [
            "X-Tag: one",
            second,
        ]


def test_an_empty_extra_header_drops_the_earlier_ones(ana, host):
    add(ana, "http.extraHeader", "X-Old: stale")
    add(ana, "http.extraHeader", "", LOGIN, scope="--local")
    assert not any("X-Old" in headers for headers in logs_in(ana, host, host.url))


def test_a_login_in_a_header_beats_a_user_in_the_url(ana, host):
    add(ana, "http.extraHeader", LOGIN)
    logs_in(ana, host, with_user(host.url))


def test_the_projects_own_settings_apply_as_they_are_written(ana, host):
    odd = 'a "quoted" \\ value; # with no comment'
    add(ana, f"http.{host.url}.extraHeader", LOGIN, f"X-Odd: {odd}", scope="--local")
    assert {headers["X-Odd"] for headers in logs_in(ana, host, host.url)} == {odd}


@pytest.mark.parametrize("pattern", ["{root}/", "{root}/.git"])
def test_a_conditional_include_applies_once(ana, host, tmp_path, pattern):
    git(tmp_path, "config", "--file", "work.config", "http.extraHeader", LOGIN)
    configure(f"includeIf.gitdir:{pattern.format(root=ana.root)}.path", tmp_path / "work.config")
    assert {len(headers.get_all("Authorization")) for headers in logs_in(ana, host, host.url)} == {1}


@pytest.mark.parametrize("key", ["http.extraHeader", "http.{url}.extraHeader"])
def test_a_login_in_a_header_follows_a_redirect_on_its_own_host(ana, host, key):
    name = host.repository.name
    add(ana, key.format(url=host.url.replace(name, "old")), LOGIN)
    host.server.override = lambda asked: (
        "/old/" in asked.path and (301, {"Location": asked.path.replace("old", name, 1)})
    )
    logs_in(ana, host, host.url.replace(name, "old"))


@pytest.mark.parametrize("login", ["header", "url", "url without git"])
def test_no_login_follows_a_redirect_to_another_host(ana, host, tmp_path, monkeypatch, login):
    with http_backend(tmp_path) as old:
        old.override = lambda asked: (301, {"Location": asked.path.replace("/old", host.url)})
        url = f"http://127.0.0.1:{old.port}/old"
        if login == "header":
            add(ana, "http.extraHeader", LOGIN, "Private-Token: first")
        if login == "url without git":
            hide_git(monkeypatch)
        assert "The login to" in ana.refuse("push", url if login == "header" else with_login(url))
    assert host.server.requests
    assert not any({"Authorization", "Private-Token"} & set(headers) for headers in host.server.requests)


@pytest.mark.parametrize("how", ["plainly", "with a header", "without git"])
def test_https_is_never_left_for_http(ana, host, tmp_path, monkeypatch, how):
    context, public = certificate(tmp_path)
    configure("http.sslCAInfo", public)
    monkeypatch.setenv("SSL_CERT_FILE", str(public))
    if how == "with a header":
        add(ana, "http.extraHeader", LOGIN)
    if how == "without git":
        hide_git(monkeypatch)
    with http_backend(tmp_path, context) as safe:
        safe.override = lambda asked: (302, {"Location": asked.path.replace("/old", host.url)})
        assert "not safe" in ana.refuse("push", with_login(f"https://127.0.0.1:{safe.port}/old"))
    assert not host.server.requests


def test_what_a_login_program_prints_reaches_the_terminal(ana, host, tmp_path):
    seen = tmp_path / "seen"
    wait = f"echo 'Enter the code 4711' >&2; until [ -e '{seen}' ]; do sleep 0.1; done"
    answer = f"printf 'username={USER}\\npassword=%s\\n' '{PASSWORD}'"
    configure("credential.helper", script(tmp_path / "login", f'[ "$1" = get ] || exit 0; {wait}; {answer}'))
    screen, terminal = pty.openpty()
    process, shown = ana.spawn("push", host.url, stdin=terminal, stderr=terminal), b""
    while b"4711" not in shown and select.select([screen], [], [], 60)[0]:
        shown += os.read(screen, 4096)
    seen.touch()
    output = process.communicate()[0]
    os.close(screen)
    os.close(terminal)
    assert b"Enter the code 4711" in shown
    assert b"Pushed 1 commit" in output
