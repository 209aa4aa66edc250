import pytest

from agents.policy.leaks import STORED, find_leaks, masked

RANDOM = "q7Zp2LmX9vRt4KcW8yNb3HdF6jGs1AeU5oTi0"


@pytest.mark.parametrize(
    ("kind", "before", "secret"),
    [
        ("a private key", "", f"-----BEGIN RSA PRIVATE KEY-----\r\n{RANDOM}\r\n{RANDOM}"),
        ("an Anthropic key", "key: ", f"sk-ant-{RANDOM}"),
        ("an OpenAI key", '"', f"sk-proj-{RANDOM}"),
        ("an AWS key", "id = ", "AKIA" + RANDOM[:16].upper()),
        ("a GitHub token", "", f"ghp_{RANDOM}"),
        ("a Slack token or webhook", "", f"xoxb-1{RANDOM}"),
        ("a Stripe key", "", f"sk_live_{RANDOM}"),
        ("a random value named like a secret", 'DB_PASSWORD = "', RANDOM),
        (STORED, "", "stored-with-no-shape"),
    ],
    ids=lambda value: value[:12],
)
def test_a_secret_is_found_and_masked(kind, before, secret):
    text, stored = f"one\n{before}{secret}", ["name:stored-with-no-shape"]

    assert next(find_leaks(text, stored)).kind == kind
    assert masked(text, stored) == f"one\n{before}[redacted]"


def test_only_the_password_of_a_url_is_masked():
    assert masked("postgres://app:s3cretpassword@db.example/app", []) == "postgres://app:[redacted]@db.example/app"


@pytest.mark.parametrize(
    "text",
    [
        'api_key = os.environ["API_KEY"]',
        'password = "correct-horse-battery-staple-1"',
        "token = generate_access_token_for_user_v2(user)",
        "postgres://app:password123@localhost/app",
        'if line.startswith("-----BEGIN PRIVATE KEY-----"):',
        f'"integrity": "sha512-{RANDOM * 2}=="',
        "commit 9fceb02d0ae598e95dc970b74767f19372d61af8",
        f"task-{RANDOM}{RANDOM}",
        "a test",
    ],
)
def test_ordinary_code_is_left_alone(text):
    assert (list(find_leaks(text, ["test"])), masked(text, ["test"])) == ([], text)
