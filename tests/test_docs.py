"""The examples in the README and docs/ work."""

import re
import shlex
from pathlib import Path

import pytest
from support import command

from mpiemu.cli.main import run_command

ROOT = Path(__file__).parents[1]
PAGES = [page for page in (ROOT / "README.md", *sorted(ROOT.glob("docs/*.md"))) if page.name != "mpi.md"]


def blocks(page, language):
    return re.findall(rf"```{language}\n(.*?)```", page.read_text(), re.DOTALL)


@pytest.mark.parametrize("page", PAGES, ids=lambda page: page.name)
def test_examples(page, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    for source in blocks(page, "toml"):
        Path(re.match(r"# (\w+\.toml)\n", source)[1]).write_text(source)
    for number, source in enumerate(blocks(page, "python")):
        named = re.match(r"# (\w+\.py)\n", source)
        (path := Path(named[1] if named else f"example_{number}.py")).write_text(source)
        exec(compile(source, path.resolve(), "exec"), {"__name__": "example"})
    for line in "".join(blocks(page, "sh")).replace("\\\n", "").splitlines():
        if line.startswith("mpiemu ") and "# slow" not in line:
            arguments, expected = shlex.split(line, comments=True)[1:], int("# exits with 1" in line)
            assert (
                command(*arguments).returncode if "--ranks" in line else run_command(arguments)
            ) == expected, line
    for target in re.findall(r"\]\(([^)#]+)", page.read_text()):
        assert (page.parent / target).exists()


def test_the_readme_shows_real_output(capsys):
    readme = ROOT / "README.md"
    assert run_command(blocks(readme, "sh")[0].partition(" --ranks")[0].split()[1:]) == 0
    assert blocks(readme, "text")[0] in capsys.readouterr().out
