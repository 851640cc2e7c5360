import shutil

from tests.released.checks import assert_continued, each_release
from tests.released.save import SAVED_AT, run_file
from tests.servers import web_server


@each_release
def test_a_release_s_state_file_opens_whole_and_judging_goes_on(release, tmp_path, caplog):
    shutil.copytree(release, tmp_path, dirs_exist_ok=True)
    with web_server() as webhook:
        loop = run_file(tmp_path, webhook)
    assert_continued(loop, webhook)
    assert loop.events["default"] == 600 - SAVED_AT
    assert "learn again" not in caplog.text
