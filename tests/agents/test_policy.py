import shlex

import pytest
from hypothesis import given
from hypothesis import strategies as st

from agents.policy.classify import classify
from agents.policy.deletions import Folders
from agents.policy.rules import RULES
from agents.policy.tiers import Tier

FOLDERS = Folders("/workspace", {"api", "api/.git", "api/docs", "api/src", "api/src/old"})
EXAMPLES = [command for rule in RULES for command in rule.matches]
WRAPPERS = [
    "true && {}",
    "( {} )",
    "echo $({})",
    "if true; then {}; fi",
    "{} 2>&1 | tail -5",
    lambda command: f"sh -c {shlex.quote(command)}",
    lambda command: f"env -u X A=1 timeout 5 bash -lc {shlex.quote(command)}",
    lambda command: f"eval {shlex.quote(command)}",
]


def judge(command):
    return classify(command, FOLDERS)


@pytest.mark.parametrize(("rule", "command"), [(rule.verdict, each) for rule in RULES for each in rule.matches])
def test_a_rule_matches_its_examples(rule, command):
    assert (judge(command).tier, judge(command).rule) == (rule.tier, rule.rule)


@pytest.mark.parametrize("command", [command for rule in RULES for command in rule.ignores])
def test_a_rules_counterexamples_ask_nothing(command):
    assert judge(command).tier <= Tier.MEDIUM


@pytest.mark.parametrize(
    "command",
    [
        "$(echo git) push",
        "git $VERB",
        "echo push | xargs git",
        "echo Z2l0 | base64 -d | sh",
        'bash -c "$SCRIPT"',
        "git -c alias.p=push p",
        "{git,push}",
        "/usr/bin/gi? push",
        "echo 'unclosed",
        "git config --local alias.p push",
        "bash <<'EOF' 2>&1 | tail\ngit push\nEOF",
    ],
)
def test_a_hidden_verb_asks(command):
    assert (judge(command).tier, judge(command).rule) == (Tier.HIGH, "hidden")


@pytest.mark.parametrize(
    "command",
    [
        "rm -rf api/docs",
        "rm -fr ./api/src/old/",
        "cd api && cd src && rm -R old",
        "(cd /tmp); rm --recursive api/docs",
        "git -C api rm -r docs",
        "rm -rf api/*",
        "rm -rf api/{docs,build}",
        "rm -rf api/.git",
        "rm -rf /",
        "rm -rf $TARGET",
        "find api/docs -delete",
        "mv api/docs /tmp/",
        "rm api/docs/* && rmdir api/docs",
        "cd /tmp && cd - && rm -r api/docs",
        "find . -name old -exec rm -rf {} +",
    ],
)
def test_deleting_a_folder_that_was_there_before_asks(command):
    assert (judge(command).tier, judge(command).rule) == (Tier.HIGH, "delete-folder")


@pytest.mark.parametrize(
    "command",
    [
        "cd api && rm -rf build node_modules .pytest_cache",
        "rm api/docs/notes.md",
        "mv api/docs api/manual",
        "mkdir -p /tmp/t && cd /tmp/t && rm -rf *",
        'rm -rf "$HOME"/.cache/pip',
        "find api -type f -path '*/__pycache__/*' -delete",
        "git add alias.py",
        "bash -n $script",
        "python - <<'EOF' 2>&1 | tail -5\nprint(')')\nEOF",
        "python3 - <<'EOF'; git diff\nprint(1)\nEOF",
        "rm -rf /tmp/scratch",
        "cd api && git rm -r --cached docs",
        "find . -name __pycache__ -exec rm -rf {} +",
        "find api -name '*.pyc' -delete",
        "cd api && python -m pytest -x -q tests/test_a.py::test_b 2>&1 | tail -20",
        "$HOME/.cargo/bin/cargo test",
        'for f in *.py; do python "$f"; done',
        "cat > api/x.sh <<'EOF'\ngit push\nEOF",
        "python - <<EOF\nprint('sudo')\nEOF",
        'git commit -m "$(cat message)"',
        "[ -f x ] && bash scripts/test.sh",
        "cd api && \\\n  npm run build",
    ],
)
def test_everyday_work_asks_nothing(command):
    assert judge(command).tier == Tier.MEDIUM


def test_wide_characters_are_read_and_do_not_crash_the_grammar():
    assert "api/文档" in classify("echo é; rm -r api/文档", Folders("/w", {"api/文档"})).reason
    assert {judge(f"echo {{{chr(point)}}}").tier for point in range(0x10000, 0x110000, 0x1000)} == {Tier.LOW}


def test_every_risky_part_is_named():
    assert judge("rm -r api/docs; git push").rule == "delete-folder, push"


@given(st.sampled_from(EXAMPLES), st.lists(st.sampled_from(WRAPPERS), max_size=3))
def test_wrapping_a_command_never_lowers_its_tier(command, wrappers):
    wrapped = command
    for wrapper in wrappers:
        wrapped = wrapper(wrapped) if callable(wrapper) else wrapper.format(wrapped)

    assert judge(wrapped).tier >= min(judge(command).tier, Tier.HIGH)


@given(
    st.lists(
        st.sampled_from(["rm", "-rf", "git", "cd", "find", "env", "sh", "-c", *"$(){}[]*'\"\\`|;<>\n"]) | st.text()
    )
)
def test_no_text_crashes_the_parser(pieces):
    assert judge(" ".join(pieces)).tier in Tier
    assert judge("".join(pieces)).tier in Tier
