import sys

import pytest

from tests.soak import soak


@pytest.mark.skipif(sys.platform != "linux", reason="Only there do the metrics include memory.")
def test_kills_and_malformed_lines_change_no_alert_and_no_state(tmp_path):
    alerts, (first, second) = soak(
        tmp_path, keys=24, seconds=8000, rounds=2, kills=2, checkpoint_every="50ms"
    )
    assert alerts > 50
    assert second < 1.25 * first
