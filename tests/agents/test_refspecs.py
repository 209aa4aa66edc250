import pytest

from agents.policy.refspecs import UnreadablePush, ref_updates


def described(command):
    updates = ref_updates(command, "/workspace", "app", "work", tags=["v1"])
    return [
        f"{'+' * each.forces}{each.source}{'*' * each.commits}:{each.ref.removeprefix('refs/')}" for each in updates
    ]


# As refspecs, with * for a commit that the command itself makes.
@pytest.mark.parametrize(
    ("command", "updates"),
    [
        ("cd app && git push", ["HEAD:heads/work"]),
        ("git -C app push -u origin HEAD:refs/heads/side", ["HEAD:heads/side"]),
        ("git -C app push -o ci.skip origin +old:main v1", ["+old:heads/main", "v1:tags/v1"]),
        ("cd app; git commit -am x && git push --force-with-lease", ["+HEAD*:heads/work"]),
        ("cd app; git switch -c new && git push origin new", ["HEAD:heads/new"]),
        ("cd app; git checkout other && git push", ["other:heads/other"]),
        ("cd app; git tag v2 && git push --tags", ["v1:tags/v1", "HEAD:tags/v2"]),
        ("cd app; git push origin --delete a; git push origin :b", [":heads/a", ":heads/b"]),
        ('cd app; git push origin "$(git branch --show-current)"', ["HEAD:heads/work"]),
        ("cd app; git tag v2 HEAD~1 && git push origin v2", ["HEAD~1:tags/v2"]),
        ("git -C web push", []),
        ("cd app; git log --grep push", []),
    ],
)
def test_the_refs_that_a_command_would_move(command, updates):
    assert described(command) == updates


@pytest.mark.parametrize("push", ["push --all", "push origin HEAD:a-$(date +%Y)", "subtree push -P docs origin pages"])
def test_a_push_that_does_not_name_its_refs_is_unreadable(push):
    with pytest.raises(UnreadablePush):
        described(f"git -C app {push}")
