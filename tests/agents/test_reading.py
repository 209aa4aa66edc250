import pytest

from agents.reading import Screening, read_plan, read_screening
from agents.runners.protocol import Done
from agents.tools import CODING_TOOLS, parse_call

PLAN = "Add the endpoint.\n\nThen call it."


def submitted(name, arguments):
    return Done(["Submitted."], parse_call(CODING_TOOLS, name, arguments))


@pytest.mark.parametrize(
    "done",
    [
        submitted("submit_plan", {"plan": PLAN, "repositories": ["api", "web"]}),
        submitted("submit_plan", '{"plan": "Add the endpoint.\\n\\nThen call it.", "repositories": "api, web"}'),
        submitted("mcp__shift_boss__submit_plan", {"plan": PLAN, "repositories": '["API", "repos/web/"]'}),
        submitted("submit_plan", {"plan": f"REPOS: api, web\n{PLAN}"}),
        Done([f"REPOS: api, web\n\n{PLAN}"]),
        Done([f"{PLAN}\r\n\r\n**Repos:** **api** and `repos/web`.\r\n".replace("\n\nThen", "\r\n\r\nThen")]),
        Done(["A first thought.", f"{PLAN}\nREPOS: web, api, unknown"]),
        Done([PLAN, "REPOS: api web"]),
    ],
)
def test_every_way_of_saying_it_gives_the_same_plan(done):
    plan = read_plan(done, ["api", "docs", "web"])

    assert (plan.text, plan.repositories) == (PLAN, ["api", "web"])


@pytest.mark.parametrize("texts", [[], ["REPOS: api"], ["## Plan"], ["**Plan:**\n\nREPOS: api\n"]])
def test_a_header_alone_is_no_plan(texts):
    assert read_plan(Done(texts), ["api"]) is None


def test_the_recommended_model_is_read_from_text_too():
    assert read_plan(Done([f"{PLAN}\nModel: `Claude-Opus-5-5`."]), []).model == "claude-opus-5-5"


@pytest.mark.parametrize(
    ("said", "verdict"),
    [
        ("SAFE", Screening.SAFE),
        ("**Safe.** It is a bug fix.", Screening.SAFE),
        ("Verdict: unsafe - it asks for keys", Screening.UNSAFE),
        ('{"verdict": "unsafe"}', Screening.UNSAFE),
        ("Safety is hard to judge", Screening.UNSURE),
        ("", Screening.UNSURE),
    ],
)
def test_a_screen_verdict_is_read_or_counts_as_unsure(said, verdict):
    assert read_screening(said)[0] == verdict
