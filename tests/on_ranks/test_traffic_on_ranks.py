"""A file's starts and rates give the same run on any placement."""

import pytest
from support import draw_little_at_a_time
from test_placement import SLOW_ON_MANY, assert_same_as_one_process

TRACE = [f"{k * 7 % 16},{k * 5 % 13},{k % 3},{k // 2 * 3 + (k > 9) * 10**7}," for k in range(12)]
FLOWS = ["0,15,,0,0.3", "0,6,,12,0.9", "9,2,,3,0.2", "14,1,,0,0.1", "3,12,4,5,0.5", "9,8,2,30,"]
FAULTS = "(1,3)@0..4 (3,2)@2..20 (0,1)"


@pytest.mark.parametrize(
    ("rows", "options"),
    [
        pytest.param(TRACE, {"faults": FAULTS, "timing": "link"}, id="trace"),
        pytest.param(FLOWS, {"faults": FAULTS, "warmup": 0, "measure": 5}, id="flows", marks=SLOW_ON_MANY),
    ],
)
def test_a_file_with_starts_and_rates(world, rows, options, tmp_path, monkeypatch):
    draw_little_at_a_time(monkeypatch)
    (path := tmp_path / "traffic.csv").write_text("\n".join(["from,to,count,start,rate", *rows]))
    assert_same_as_one_process(world, "dfs", "torus:4x4", {"traffic": path, **options}, "python")
