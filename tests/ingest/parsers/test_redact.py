import base64
import json
import string
import uuid
from io import BytesIO
from random import Random

import pytest
from hypothesis import given
from hypothesis import strategies as st
from lxml import etree

from ingest.parsers.files import read_file
from ingest.parsers.redact import redact, redact_test_id, redact_text

ALPHANUMERIC = string.ascii_letters + string.digits
KEYS_OF_EACH_SHAPE = 5


def drawn(random, alphabet, length):
    return "".join(random.choices(alphabet, k=length))


def prefixed_keys(random):
    """Those that are known anywhere."""
    return [
        "hf_" + drawn(random, string.ascii_letters, 34),
        "ghp_" + drawn(random, ALPHANUMERIC, 36),
        "github_pat_" + drawn(random, ALPHANUMERIC + "_", 82),
        "AKIA" + drawn(random, string.ascii_uppercase + "234567", 16),
        "sk-proj-" + drawn(random, ALPHANUMERIC + "-_", 120),
        f"xoxb-{drawn(random, string.digits, 12)}-{drawn(random, ALPHANUMERIC, 24)}",
        ".".join("eyJ" + drawn(random, ALPHANUMERIC + "-_", 30) for _ in range(3)),
    ]


def plain_keys(random):
    """Those that only their name gives away: W&B's, AWS's secret half, and the like."""
    return [
        "e" + random.randbytes(20).hex()[1:],
        "12e4" + random.randbytes(18).hex(),
        random.randbytes(16).hex(),
        base64.b64encode(random.randbytes(30)).decode(),
        base64.b64encode(random.randbytes(32)).decode(),
        str(uuid.UUID(bytes=random.randbytes(16))),
    ]


def password(random, symbols):
    return "".join(drawn(random, ALPHANUMERIC, 3) + random.choice(symbols) for _ in range(4)) + "x7"


def in_xml(text):
    case = etree.Element("testcase", name="a")
    etree.SubElement(case, "failure", message=text).text = text
    return etree.tostring(case)


def assert_hidden(secret, line):
    """In a log, in an XML report, in JSON, and in JSON inside JSON."""
    plain = redact_text(line)
    assert redact_text(plain) == plain

    xml = redact(in_xml(line))
    once = redact(json.dumps({"log": line, "next": 1}).encode())
    twice = redact(json.dumps([json.dumps([line])]).encode())
    assert [redact(xml), redact(once), redact(twice)] == [xml, once, twice]
    assert json.loads(once)["next"] == 1

    failure = etree.fromstring(xml)[0]
    for shown in (plain, failure.text, failure.get("message"), json.loads(once)["log"], json.loads(twice)[0]):
        assert "***" in shown, line
        assert secret[:8] not in shown
        assert secret[-8:] not in shown


@pytest.mark.parametrize(
    "context",
    [
        "WANDB_API_KEY=%s python train.py",
        "  AWS_SECRET_ACCESS_KEY: %s",
        "api_key  = '%s'",
        'token: str = "%s"',
        "environ({'HF_TOKEN': '%s', 'HOME': '/root'})",
        '{"client_secret":"%s","x":1}',
        'os.environ["OPENAI_KEY"] = "%s"',
        "serve --api-key %s --port 80",
        "Command '['serve', '--token', '%s']' returned non-zero exit status 1.",
        "Authorization: Bearer %s",
        "headers={'Authorization': 'Basic %s'}",
        "curl -H 'X-Api-Key: %s' localhost",
        "Cookie: theme=dark; session=%s",
        "GET /v1/files?access_token=%s&page=2",
        "curl -sS -u bot:%s localhost",
        "docker login -u bot -p %s registry",
        "machine api.wandb.ai login user password %s",
        "aws configure set aws_secret_access_key %s",
        "BOS_SK=%s",
        "{'api_key': ['%s']}",
    ],
)
def test_keys_of_every_shape_are_hidden_wherever_they_are_named(context):
    random = Random(context)
    for _ in range(KEYS_OF_EACH_SHAPE):
        for key in prefixed_keys(random) + plain_keys(random):
            assert_hidden(key, context % key)


@pytest.mark.parametrize("context", ["%s", "401 for %s.", "first\n%s", "https://%s@example.com/a.git"])
def test_keys_with_a_known_prefix_need_no_name(context):
    for key in prefixed_keys(Random(context)):
        assert_hidden(key, context % key)


@pytest.mark.parametrize(
    ("context", "symbols"),
    [
        ("DB_PASSWORD=%s ./migrate", "!@#$%^&*()-+?~|;"),
        ("connect(password='%s')", "!@#$%^&*()-+?~|;,<> "),
        ('{"password": "%s"}', "!@#$%^&*()-+?~|;,<>' "),
        ("postgres://app:%s@db/x", "!@$%^&*()-+~"),
    ],
)
def test_passwords_with_symbols(context, symbols):
    random = Random(context)
    for _ in range(50):
        secret = password(random, symbols)
        assert_hidden(secret, context % secret)


@pytest.mark.parametrize(
    "element",
    [
        '<property name="API_KEY" value="%s"/>',
        '<property value="%s" name="env.HF_TOKEN"/>',
        '<property name="API_KEY">%s</property>',
        "<password>%s</password>",
        "<token><![CDATA[%s]]></token>",
        '<failure message="{&quot;api_key&quot;: &quot;%s&quot;}"/>',
    ],
)
def test_xml_properties(element):
    for key in plain_keys(Random(element)):
        assert redact((element % key).encode()) == (element % "***").encode()


@pytest.mark.parametrize(
    ("line", "shown"),
    [
        ("password: swordfish", "password: ***"),
        ("PGPASSWORD=123456 psql", "PGPASSWORD=*** psql"),
        ("SK=ZqZqZqZq python upload.py", "SK=*** python upload.py"),
        ("Server=db;Password=hunter2;Database=x", "Server=db;Password=***;Database=x"),
        ("get https://example.com/f?X-Amz-Signature=ZqZq&x=1", "get https://example.com/f?X-Amz-Signature=***&x=1"),
        ("wandb login " + "e3b0" * 10, "wandb login ***"),
        ('{"name": "API_KEY", "value": "e3b0c442"}', '{"name": "API_KEY", "value": "***"}'),
        ("-----BEGIN PRIVATE KEY-----\nMIIEvQ\n-----END", "-----BEGIN PRIVATE KEY-----***-----END"),
    ],
)
def test_only_the_secret_goes(line, shown):
    assert redact_text(line) == shown


@pytest.mark.parametrize(
    "line",
    [
        "time_per_output_token: 1.2e-05",
        '{"time_per_output_token": 0.0123456, "hash_password": 1234567, "has_secret": false}',
        "SyntaxError: Unexpected token: punc",
        "Unexpected token: StringLiteral",
        "Tokenizer(eos_token='<|endoftext|>', pad_token=None, unk_token='[UNK]', image_token='<image_1>')",
        "    token: Optional[str] = None,",
        "    api_key: str | None = None,",
        "max_tokens=16384000, num_tokens=abc123def456",
        "secret: not found",
        "Invalid api_key: expected a string",
        "client = OpenAI(api_key=api_key, token=self.hf_token, password=os.environ['PASSWORD'])",
        "api_key = get_api_key(provider)",
        "next_token = logits[:, -1].argmax(dim=-1)",
        "next_token=tensor([[128009]], device='cuda:0')",
        "HF_TOKEN: ${{ secrets.HF_TOKEN }}",
        "export HF_TOKEN=$HF_TOKEN",
        "usage: serve [--api-key API_KEY] [--token <token>]",
        "required = ['HF_TOKEN', 'WANDB_PROJECT']",
        "FAILED tests/test_auth.py::TestSecret::test_sha256_roundtrip",
        "pip install git+ssh://git@example.com/a.git sk-learn-compatible-estimators",
        "set it to postgres://USER:PASSWORD@HOST/NAME.",
        "Authorization: required",
        "CACHE_KEY=linux-3f9a8b7c6d5e",
    ],
)
def test_ordinary_text_is_left_alone(line):
    assert redact_text(line) == line


FRAGMENTS = ["password", "token", "API_KEY", "=", ": ", " ", "'", '"', "\\", "\n", "&", "<", ">", ",", "]", "://", "@"]
FRAGMENTS += ["e3b0c44298fc", "1234", "hf_" + "Zq" * 17, "--", "Bearer ", "password=", "secret='", 'token":"']
TEXTS = st.lists(st.sampled_from(FRAGMENTS), max_size=10).map("".join)


@given(TEXTS, TEXTS)
def test_any_text_leaves_xml_and_json_whole(first, second):
    document = json.loads(redact(json.dumps([{"a": first}, second, 1.5], separators=(",", ":")).encode()))
    assert (len(document), document[2]) == (3, 1.5)

    root = etree.fromstring(redact(b"<r>" + in_xml(first) + in_xml(second) + b"</r>"))
    assert [element.tag for element in root.iter()] == ["r", "testcase", "failure", "testcase", "failure"]


@given(TEXTS)
def test_masking_twice_changes_nothing_more(text):
    assert redact_text(redact_text(text)) == redact_text(text)
    assert redact_test_id(redact_test_id(text)) == redact_test_id(text)


def ids_in(data, name):
    reading = read_file(BytesIO(data), name)
    return [redact_test_id(test.id) for test in reading.sessions[0].tests]


def test_a_test_keeps_one_id_of_its_own_in_every_source():
    random = Random(0)
    keys = prefixed_keys(random) + plain_keys(random)
    names = [f"test_login[token={key}-True]" for key in keys]
    names += [f"test_login[{{'password': '{password(random, '&<>!')}'}}]" for _ in range(5)]
    node_ids = [f"tests/test_a.py::{name}" for name in names]

    suite = etree.Element("testsuite", name="pytest")
    for name in names:
        etree.SubElement(suite, "testcase", classname="tests.test_a", name=name)
    reports = [{"$report_type": "TestReport", "nodeid": node_id, "outcome": "passed"} for node_id in node_ids]

    expected = [redact_test_id(node_id) for node_id in node_ids]
    assert len(set(expected)) == len(names)
    assert all("***" in test_id for test_id in expected)
    assert not any(key in test_id for key, test_id in zip(keys, expected, strict=False))
    assert ids_in(redact(etree.tostring(suite)), "junit.xml") == expected
    assert ids_in(redact(json.dumps(reports).encode()), "report.json") == expected
    assert redact(f"{node_ids[0]} PASSED".encode()).decode() == f"{expected[0]} PASSED"


@pytest.mark.parametrize(
    "test_id", ["t.py::test_pad[pad_token=left_side]", "auth::token::parses_v2", "Secret: is kept"]
)
def test_an_id_without_a_secret_is_unchanged(test_id):
    assert redact_test_id(test_id) == test_id


def test_a_word_in_another_script_is_no_secret_however_it_is_escaped():
    line = "test_split[{'token': '你好世界'}]"
    for data in (line.encode(), json.dumps({"nodeid": line}).encode(), in_xml(line)):
        assert redact(data) == data


def test_a_backslash_does_not_carry_a_value_past_the_end_of_an_attribute():
    data = in_xml("secret='\\")
    assert redact(data) == data
