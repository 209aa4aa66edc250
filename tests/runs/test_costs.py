from decimal import Decimal

import pytest

from runs.costs.merges import look_for_merges
from tests.support.money import nano
from tests.support.remotes import FIX, git
from tests.twins.anthropic import Reply, command


def costing(twin, output_tokens):
    twin.script("answer", Reply("Done.", usage={"output_tokens": output_tokens}))


def test_similar_runs_are_those_of_the_same_mode_and_repositories(api, work, twin, make_remote, owner, browse):
    calc, web = api.add(make_remote()), api.add(make_remote("web"))
    assert api.get(f"/estimate?repositories={calc}") == {"runs": 0} | dict.fromkeys(
        ["median_usd", "lowest_usd", "highest_usd"]
    )
    assert browse(owner).get(f"/estimate?repositories={calc}").text == ""
    spent = []
    for tokens in (3000, 100, 1000):
        twin.script("plan", Reply("Change it.", usage={"output_tokens": tokens}))
        spent.append(work(api.start(repositories=[calc]))["cost_usd"])
    both = work(api.start(repositories=[calc, web]))
    work(api.start(repositories=[calc], mode="explore"))
    api.post(f"/runs/{work(api.start(repositories=[calc], auto_approve_plan=False))['id']}/cancel")

    estimate = api.get(f"/estimate?repositories={calc}")

    assert estimate == {"runs": 3, "median_usd": spent[2], "lowest_usd": spent[1], "highest_usd": spent[0]}
    assert api.get("/estimate")["median_usd"] == both["cost_usd"]
    assert api.get(f"/estimate?repositories={calc}&model=claude-opus-5-5")["runs"] == 0
    assert "the last 3 ranged" in browse(owner).get(f"/estimate?repositories={calc}").text


def test_the_cost_per_run_is_of_runs_that_have_ended(api, work, twin):
    costing(twin, 3000)
    ended = [work(api.start(mode="chat")) for _ in range(2)]
    api.start(mode="chat")

    usage = api.get("/usage")

    assert (usage["runs"], Decimal(usage["cost_per_run_usd"])) == (
        2,
        sum(Decimal(run["cost_usd"]) for run in ended) / 2,
    )
    assert usage["cost_per_merged_pull_request_usd"] is None


def test_a_runs_own_ledger_adds_up_to_its_cost(api, work, twin, owner, browse):
    work(api.start(mode="chat"))
    costing(twin, 1234)

    run = work(api.start(mode="chat"))

    rows = api.get(f"/runs/{run['id']}/ledger")["items"]
    assert [row["stage"] for row in rows] == ["screen", "answer"]
    assert sum(nano(row["cost_usd"]) for row in rows) == nano(run["cost_usd"])
    page = browse(owner).get(f"/runs/{run['id']}/cost").text
    assert f"${run['cost_usd']}" in page
    assert "1,234 <span" in page


@pytest.mark.parametrize("how", ["merge --no-ff", "merge --squash", "cherry-pick"])
def test_a_merged_branch_counts_however_it_was_merged(api, work, twin, remote, tmp_path, how):
    api.add(remote)
    twin.script("implement", FIX, "Fixed.", command("touch calc/more"), "Added.", FIX, command("touch calc/other"))
    merged = work(api.start())
    api.post(f"/runs/{merged['id']}/messages", text="One more file")
    work(merged["id"])
    assert work(api.start())["branch"]
    clone = tmp_path / "clone"
    git(tmp_path, "clone", "-q", remote.path, clone)
    (clone / "news").write_text("The base has moved.")
    git(clone, "add", "news")
    git(clone, "commit", "-qm", "Move the base")
    git(clone, "push", "-q")
    look_for_merges()
    assert api.get("/usage")["merged_pull_requests"] == 0

    git(clone, *how.split(), ("HEAD.." if how == "cherry-pick" else "") + f"origin/{merged['branch']}")
    git(clone, "commit", "-q", "--allow-empty", "-m", "Take it")
    git(clone, "push", "-q", "origin", "HEAD", f":{merged['branch']}")
    look_for_merges()

    usage = api.get("/usage")
    assert (usage["merged_pull_requests"], usage["cost_per_merged_pull_request_usd"]) == (1, usage["cost_usd"])
