import pytest

from agents.tools import CODING_TOOLS, parse_call
from agents.tools.base import ToolError


@pytest.fixture
def use(sandbox):
    return lambda name, **arguments: parse_call(CODING_TOOLS, name, arguments).run(sandbox)


@pytest.fixture
def file(sandbox):
    return sandbox.spec.workspace / "app" / "née 文件.txt"


PATH = "app/née 文件.txt"


@pytest.mark.parametrize(
    ("before", "old", "new", "after"),
    [
        (b"a\r\nb\r\nc\r\n", "a\nb", "a\nx\nb", b"a\r\nx\r\nb\r\nc\r\n"),
        (b"a\r\nb\r\n", "b", "b\nc", b"a\r\nb\r\nc\r\n"),
        (b"a\r\nb\r\nc\r\nd\ne", "d\ne", "d\nf", b"a\r\nb\r\nc\r\nd\nf"),
        (b"\xef\xbb\xbfa\nb", "b", "é", b"\xef\xbb\xbfa\n\xc3\xa9"),
        (b"caf\xe9 = 1\n", "= 1", "= 2", b"caf\xe9 = 2\n"),
    ],
)
def test_an_edit_leaves_line_ends_and_other_bytes_as_they_were(use, file, before, old, new, after):
    file.write_bytes(before)

    use("edit_file", path=PATH, old=old, new=new)

    assert file.read_bytes() == after


@pytest.mark.parametrize(
    ("before", "new", "cause"),
    [(b"a a", "b", "2 times"), (b"x", "b", "0 times"), (b"a\0", "b", "binary"), (b"a\xe9", "é", "not UTF-8")],
)
def test_a_doubtful_edit_changes_nothing(use, file, before, new, cause):
    file.write_bytes(before)

    with pytest.raises(ToolError, match=cause):
        use("edit_file", path=PATH, old="a", new=new)
    assert file.read_bytes() == before


def test_rewriting_a_file_keeps_its_line_ends_and_mode(use, file):
    file.write_bytes(b"old\r\n")
    file.chmod(0o755)

    assert "+new" in use("write_file", path=PATH, content="new\n").diff
    assert (file.read_bytes(), file.stat().st_mode & 0o777) == (b"new\r\n", 0o755)


def test_a_path_that_misses_the_repository_is_pointed_out(use):
    assert "outside every repository" in use("write_file", path="notes.txt", content="x").text
    with pytest.raises(ToolError, match="workspace root: app/"):
        use("read_file", path="main.py")


def test_a_long_file_is_read_in_parts(use, file):
    file.write_text("".join(f"line {number}\n" for number in range(1, 3001)))

    assert use("read_file", path=PATH).text.endswith("line 2000\n[Lines 1-2000 of 3000. Go on with start_line=2001.]")
    assert use("read_file", path=PATH, start_line=3000).text == "line 3000"


def test_a_command_reports_its_exit_code(use):
    result = use("run_command", command="echo out; echo err >&2; exit 3")

    assert (result.text, result.failed) == ("out\nerr\n[Exit code 3]", True)
