import pytest

from knowlvcs.errors import InvalidInputError
from knowlvcs.knowledge.secrets.screen import SecretScreen


def url(password):
    return "postgres://ferry:" + password + "@db.example.com/bookings"


SECRETS = {
    "private key": "-----BEGIN " + "OPENSSH PRIVATE KEY-----",
    "pgp key": "-----BEGIN " + "PGP PRIVATE KEY BLOCK-----",
    "url": url("tr0ub4dor"),
    "url, slash": url("open/sesame"),
    "url, digits": url("4821"),
    "url, percent-encoded": url("%40dmin-2026"),
    "url, leading dollar": url("$ecr3t!pw"),
    "url, leading star": url("*k9Lm2"),
    "url, no user": "redis://:" + "tr0ub4dor" + "@cache",
    "aws": "AK" + "IA" + "Q7" * 8,
    "google": "AI" + "za" + "x1-" * 11 + "ab",
    "jwt": ".".join(["ey" + "J" + "a1" * 8] * 2 + ["b2" * 12]),
    "sendgrid": "SG" + "." + "a" * 22 + "." + "b" * 43,
    "github": "gh" + "p_" + "a1" * 18,
    "github, fine-grained": "github" + "_pat_" + "a1" * 11 + "_" + "b2" * 29,
    "stripe": "sk" + "_live_" + "a1" * 12,
    "npm": "np" + "m_" + "a1" * 18,
    "hugging face": "h" + "f_" + "aB" * 17,
    "gitlab": "gl" + "pat-" + "a1" * 10,
    "pypi": "pypi" + "-AgE" + "a1" * 30,
    "slack": "xo" + "xb-" + "1234567890-" + "a1" * 12,
    "slack webhook": "https://hooks.slack" + ".com/services/T" + "0" * 8 + "/B" + "0" * 8 + "/" + "a" * 24,
    "api key": "s" + "k-" + "a1" * 24,
    "api key, prefixed": "s" + "k-ant-" + "api03-" + "aB" * 20,
}


@pytest.mark.parametrize("kind", SECRETS)
@pytest.mark.parametrize("around", ["{}", "The key is\n{}, keep it.", 'KEY="{}"'])
def test_a_secret_is_refused_by_field_and_never_repeated(kind, around):
    with pytest.raises(InvalidInputError, match=r"^reasoning holds") as refusal:
        SecretScreen().check({"title": "Fine", "reasoning": around.format(SECRETS[kind])})
    assert SECRETS[kind][-12:] not in str(refusal.value)


@pytest.mark.parametrize(
    "text",
    [
        "src/secret_santa.py",
        "AbstractSingletonProxyFactoryBeanConfigurationPostProcessor2",
        "9f86d081884c7d659a2feaa0c55ad015a3bf4f1b2b0b822cd15d6c15b0f00a08",
        "123e4567-e89b-12d3-a456-426614174000",
        "The password is in the vault, and the token is rotated weekly.",
        "task-0123456789abcdefghijklmnop and sk-learn-compatible-estimator-interface",
        "npm_config_registry_override_for_continuous_integration",
        "-----BEGIN PUBLIC KEY-----",
        "ssh://git@example.com:22/ferry.git",
        "https://example.com:8443/users/@harbour",
        "http://[::1]:8080/@harbour and http://localhost:$API_PORT/@harbour",
        "http://localhost:8080?email=crew@example.com",
        *map(url, ["$DB_PASSWORD", "${PASSWORD}", "$(cat)", "%DB_PASS%", "%s", "%(pw)s", "{pw}", "<pw>"]),
        *map(
            url, ["password", "****", "xxxx", "...", "YOUR_PASSWORD", "DB_PASSWORD", "mypassword", "changeme"]
        ),
        "AK" + "IA" + "IOSFODNN7" + "EXAMPLE",
    ],
)
def test_ordinary_text_is_no_secret(text):
    assert SecretScreen().find(text) is None


PREFIXES = {
    "AK" + "IA": 16,
    "AI" + "za": 35,
    "gh" + "p_": 36,
    "github" + "_pat_": 82,
    "sk" + "_live_": 24,
    "np" + "m_": 36,
    "h" + "f_": 34,
    "gl" + "pat-": 20,
    "pypi" + "-AgEIcHlwaS5vcmc": 50,
    "xo" + "xb-123456789012-123456789012-": 24,
    "s" + "k-": 48,
    "s" + "k-ant-api03-": 40,
    "SG" + "." + "x" * 22 + ".": 43,
    "https://hooks.slack" + ".com/services/T01AB2CD3/B01AB2CD3/": 24,
    ".".join(["ey" + "J" + "a1" * 8] * 2) + ".": 24,
}


@pytest.mark.parametrize("prefix", PREFIXES)
def test_a_placeholder_of_any_shape_passes_but_hides_no_real_key(prefix):
    size = PREFIXES[prefix]
    real = prefix + ("Q7" * size)[:size]
    for filler in (
        "x" * size,
        "X" * size,
        "0" * size,
        "EXAMPLE".rjust(size, "X"),
        "YOURKEY".ljust(size, "X"),
    ):
        assert SecretScreen().find(prefix + filler) is None
        assert SecretScreen().find(f"{prefix}{filler} {real}")
        assert SecretScreen().find(f"{real} {prefix}{filler}")
    assert SecretScreen().find(f"{real}-example") and SecretScreen().find(f"{real[:-4]}XXXX")


@pytest.mark.parametrize(
    "body", ["...", "<your key>", "${SSH_KEY}", "MIIE...", "PASTE YOUR KEY HERE", "x" * 64]
)
@pytest.mark.parametrize("newline", ["\n", "\\n"])
def test_a_private_key_with_a_placeholder_for_its_body_passes(body, newline):
    def key(body):
        return newline.join([SECRETS["private key"], body, "-----END " + "OPENSSH PRIVATE KEY-----"])

    assert SecretScreen().find(key(body)) is None
    assert SecretScreen().find(key(body) + key("b3Bl" * 16 + "...")) == "a private key"


@pytest.mark.parametrize(
    ("values", "field"),
    [
        ({"tag:" + SECRETS["aws"]: 0}, "tags"),
        ({"extra:" + SECRETS["aws"]: 0}, "A field name"),
        ({"extra:notes": {"deep": [SECRETS["aws"]]}}, "notes"),
        ({"steps": [{SECRETS["aws"]: 1}]}, "steps"),
        ({"conflict": [SECRETS["aws"], None, False]}, "conflictKey"),
    ],
)
def test_a_secret_is_found_wherever_text_can_be(values, field):
    assert list(SecretScreen().findings(values)) == [(field, "an AWS access key")]


def test_configured_patterns_match_in_any_case_but_not_our_own_words():
    screen = SecretScreen([r"acme-\d{4}", "active"])
    found = screen.findings({"content": "ACME-1234", "status": ["active", None], "title": "acme-12"})
    assert [field for field, _ in found] == ["content"]
