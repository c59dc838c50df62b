"""Credentials that only a label gives away, and the text that merely looks like them."""

import base64
import hashlib
import json
import uuid
from pathlib import Path

import pytest
from hypothesis import given
from hypothesis import strategies as st

from knowlvcs.knowledge.secrets import labels as secret_labels
from knowlvcs.knowledge.secrets import shapes as secret_shapes
from knowlvcs.knowledge.secrets.screen import SecretScreen, texts_in
from knowlvcs.objects import codec
from tests.agents.calls import Tools

DIGEST = hashlib.sha256(b"not a real key").digest()
FAKE, COMMIT = DIGEST.hex()[:24], DIGEST.hex()[:40]
GENERATED = [FAKE, FAKE.upper(), base64.b64encode(DIGEST).decode(), str(uuid.UUID(bytes=DIGEST[:16]))]
CHOSEN = ["hunter" + "2", "Tr0ub4" + "dor&3", "Summer" + "2026!", "p@ss" + "w0rd", "$ecr3t" + "!pw"]
PLACEHOLDERS = [
    *("$FROM_VAULT", "${DB_PASSWORD_2024}", "$(cat key1234.txt)", "%API_KEY%", "{{ vault.key2024 }}", "<token>"),
    *("YOUR_API_KEY", "your-token-here", "x" * 24, "*" * 12, "changeme123", "[REDACTED]", "REPLACE_ME", "..."),
    "00000000-0000-0000-0000-000000000000",
]  # fmt: skip

# In each form, § stands for the value.
PASSWORD_FORMS = [
    *("DB_PASSWORD=§", "export PGPASSWORD='§'", "SMTP_PASS=§", "DB_PASSWORD_PROD=§", "password: §"),
    *('password = "§"', '{"password": "§"}', '{\\"dbPassword\\":\\"§\\"}', "spring.datasource.password=§"),
    *("--password §", "--db-password=§", '["--password", "§"]', "Server=db;Uid=app;Pwd=§;", "**Password:** `§`"),
    *("host=db user=app password=§", "https://db.example/ferry?user=app&password=§&ssl=1", "The password is: §"),
    *('password: str = "§"', "'password' => '§'", 'password := "§"', 'os.environ["DB_PASSWORD"] = "§"'),
    *("- name: DB_PASSWORD\n  value: §", '{"client_secret": "§"}', "passphrase: §", "JWT_SECRET=§"),
    *("curl -s -u app:§ https://db.example", "mysql -u app -p§ ferry", "docker login -u app -p §"),
    *("postgres://app:§@db.example/ferry", "token=short&password=§", "pw: §", "pass: §"),
    *("Password for prod: §", "Password\uff1a§", "db password -> §", "SITE_PASSWORD=§", "key --password §"),
]  # fmt: skip
KEY_FORMS = [
    *("api_key: §", "apiKey: '§'", "X-Api-Key: §", "API key: §", "STRIPE_KEY=§", "AWS_SECRET_ACCESS_KEY=§"),
    *("SECRET_KEY_BASE=§", "accessToken = §", "token: §", "--token §", "?access_token=§", "AccountKey=§;"),
    *("Authorization: Bearer §", "authorization: Basic §", '"Authorization": "Token §"', "Bearer §", "&sig=§"),
    *("//registry.example/:_authToken=§", '"auth": "§"', "<password>§</password>", "| API key | § |"),
    *("machine db login app password §", "ENV API_TOKEN §", "token: >-\n  §", 'setenv("API_KEY", "§")'),
    *("https://maps.example/api?key=§", 'SECRET_KEY = b"§"', "PRIVATE-TOKEN: §", "postgres://app:fake/§@db.example/ferry"),
]  # fmt: skip


def is_refused(text):
    return bool(list(SecretScreen().findings({"content": text})))


@pytest.mark.parametrize("form", PASSWORD_FORMS + KEY_FORMS)
def test_a_labelled_value_is_refused_unless_it_is_a_placeholder(form):
    real = GENERATED + CHOSEN * (form in PASSWORD_FORMS)
    assert [value for value in real if not is_refused(form.replace("§", value))] == []
    if "fake/" not in form:
        assert [value for value in PLACEHOLDERS if is_refused(form.replace("§", value))] == []
    assert is_refused(f"{form.replace('§', 'YOUR_API_KEY')}\n{form.replace('§', FAKE)}")


@pytest.mark.parametrize("value", ["k9(Lm2,x)Qp7;zR=a", "aB3[x9|Zq<7!w-Kd2_", f"ya29.a0{FAKE}"])
def test_punctuation_inside_a_value_does_not_hide_it(value):
    assert is_refused(f"DB_PASSWORD={value}") and is_refused(f"token: {value}")


@pytest.mark.parametrize("value", ["correct-horse-battery", "48213377", "correcthorsebatterystaple"])
def test_plain_words_or_digits_are_refused_where_the_syntax_shows_a_password(value):
    assert is_refused(f"DB_PASSWORD={value}") and is_refused(json.dumps({"password": value}))


@pytest.mark.parametrize(
    "text",
    [
        *("Reset the password yearly", "Password: required", "The password is rotated-every-90-days."),
        *("Password: argon2id", "password: 1Password", "Secret: ferry-db-creds-v2", "The token is base64url."),
        *("token_limit: 800", "max_tokens=1000000", "token: 1000000", "token: str", "secret: Uint8Array"),
        *('password = os.environ["DB_PASSWORD"]', "password=form.password1", "token = getS3AuthV2Token()"),
        *("apiKey: process.env.API_KEY_2024", "password = settings.db2024pw", "password: SecretStr | None"),
        *("POSTGRES_PASSWORD=postgres", '{"password": "string"}', "Authorization: Bearer authentication"),
        *("PWD=/home/crew2024/ferry", "password: ~/secrets/ferry2024", "secret: docs/secrets2024.md"),
        *(f"token: /run/secrets/{FAKE}", f"password: op://vault/{FAKE}/db", f"token_file={FAKE}"),
        *(f"Fixed the token in {COMMIT}", f"Fix expired token {COMMIT}", f"auth: {COMMIT}", f"commit={COMMIT}"),
        *(f"cache_key={FAKE}", f"key: {FAKE}", f"PUBLIC_KEY={FAKE}", f"nextPageToken={FAKE}", f"monkey={FAKE}"),
        *(f"PublicKeyToken={FAKE}", f"password_hash={FAKE}", f"client_id={FAKE}", f"bypass={FAKE}"),
        *(f"First pass: {COMMIT}", "proxy_pass backend2024;", f"author: {FAKE}", f"PASSWORD=\nCOMMIT={COMMIT}"),
        *("mkdir -p build2024", "docker run -u 1000:1000 -p 8080:8080 ferry", "mysql -u app -p ferry2024"),
        *("http://localhost:3000/img/logo@2x.png", "file://C:/Users/crew2/a@b", "https://host:port/users/@me"),
        *("token: 2026-01-05T10:00:00Z", "secret: alice@corp.io", "password: !secret db_password"),
        *("--user and --password respectively", "private_key: Ed448PrivateKey", "password VARCHAR(255)"),
        f"docker://node:20@sha256:{COMMIT}",
    ],
)  # fmt: skip
def test_text_that_only_names_a_credential_is_no_secret(text):
    assert not is_refused(text)


@pytest.mark.parametrize(
    ("values", "field"),
    [
        ({"steps": [{"run": "deploy", "env": {"API_TOKEN": FAKE}}]}, "steps"),
        ({"steps": ["deploy", "--password", FAKE]}, "steps"),
        ({"steps": [{"name": "DB_PASSWORD", "value": FAKE}]}, "steps"),
        ({"conflict": ["db", {"clientSecret": FAKE}, False]}, "conflictKey"),
        ({"evidence": ["db.py", None, {"headers": {"Authorization": [f"Basic {FAKE}"]}}]}, "evidence"),
        ({"extra:password": FAKE}, "password"),
        ({"extra:login": {"password": {"value": FAKE}}}, "login"),
        ({f"tag:token={FAKE}": 0}, "tags"),
    ],
)
def test_a_label_is_found_with_its_value_in_any_field(values, field):
    assert [found for found, _ in SecretScreen().findings(values)] == [field]


def test_neighbours_in_a_list_are_no_label_and_value():
    values = {
        "steps": ["Rotate the token", COMMIT],
        "evidence": ["src/token", COMMIT, {"tokenLimit": 8000000}],
    }
    assert not list(SecretScreen().findings(values))


def test_knowls_real_exports_hold_no_secret():
    exports = (Path(__file__).parents[1] / "data" / "knowl-exports").glob("*.jsonl")
    records = [json.loads(line) for path in exports for line in path.read_bytes().splitlines()]
    assert len(list(texts_in(records))) > 1000
    assert not list(SecretScreen().findings({"steps": records}))


@given(st.sampled_from(PASSWORD_FORMS + KEY_FORMS), st.randoms(), st.text(max_size=3))
def test_the_quick_scan_misses_nothing_that_the_patterns_find(form, random, lead):
    text = lead + "".join(random.choice((c, c, c.swapcase())) for c in form).replace("§", FAKE)
    if secret_labels.labelled_secret(text) or secret_shapes.shaped_secret(text):
        assert SecretScreen().may_hold(codec.to_bytes(text)) and SecretScreen().may_hold(
            codec.compact([text])
        )


def test_the_quick_scan_finds_every_hint_and_skips_plain_prose():
    assert all(map(SecretScreen().may_hold, (*map(str.encode, secret_shapes.HINTS), *secret_labels.HINTS)))
    assert not SecretScreen().may_hold(b'{"title":"Deck limit","content":"The upper deck takes 64 cars."}')


@pytest.mark.parametrize("prose", ["The key is kept in a safe.", "Pass it on now.", "She passed"])
def test_the_quick_scan_skips_a_label_that_is_only_a_word_of_prose(prose):
    assert not SecretScreen().may_hold(codec.compact([prose]))


@pytest.mark.parametrize(
    "form",
    [
        *("The password is now: § here", "The token was: § then", "The password for prod is: § now"),
        *("token, value = § too", "password bearer § too", "API_TOKEN bot § too", "&sig=a§ and more"),
        *("mysql -pcorrecthorsebattery ferry now", "sshpass -p correcthorsebattery ssh pier"),
    ],
)
def test_prose_around_a_credential_does_not_hide_it(form):
    assert is_refused(form.replace("§", FAKE))


def test_the_manual_holds_no_secret():
    pages = list((Path(__file__).parents[2] / "docs").glob("*.md"))
    assert pages and [page.name for page in pages if is_refused(page.read_text(encoding="utf-8"))] == []


@pytest.mark.parametrize("unit", ["pwd=$", "password" + " " * 39, "://a:", "curl -u ", "sk-ant-", "eyJ"])
def test_a_secret_is_found_at_the_end_of_a_field_full_of_near_misses(unit):
    """A pattern that took quadratic time would not finish."""
    assert is_refused(unit * (999_000 // len(unit)) + f"\nmysql -p{FAKE}")


def test_the_refusal_names_the_flag_only_where_there_is_one(knowl):
    text = f"DB_PASSWORD={FAKE}"
    refusal = knowl.refuse("store", text, "--title", "Db", "--category", "fact")
    assert "add --allow-secret" in refusal and FAKE not in refusal
    item, tools = knowl.store("Db"), Tools(knowl)
    for refusal in (
        tools.refuse("store", category="fact", title="Db", content=text),
        tools.refuse("decide", title="Db", content="One.", reasoning=text),
        tools.refuse("update", id=item, tags=[text]),
        tools.refuse("forget", id=item, reason=text),
    ):
        assert "ask the user" in refusal and "--" not in refusal and FAKE not in refusal
