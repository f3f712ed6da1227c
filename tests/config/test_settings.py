import pytest

from drpixel.config import load_settings
from drpixel.errors import UsageError


def test_layers_apply_from_profile_to_override(tmp_path, monkeypatch):
    (tmp_path / "standing.yaml").write_text("render: {dpi: 90}\ningest: {page_seconds: 7, commit_seconds: 7}")
    (tmp_path / "given.yaml").write_text("ingest: {page_seconds: 8}\nsearch: {text: 8}")
    monkeypatch.setenv("DRPIXEL_CONFIG", str(tmp_path / "standing.yaml"))
    built = {"profile": "gpu", "render": {"dpi": 100}}
    settings = load_settings([tmp_path / "given.yaml"], ["search.text=9"], remembered=built)
    assert settings.embedder.model == "Qwen/Qwen3-VL-Embedding-2B"
    assert (settings.ingest.commit_seconds, settings.render.dpi) == (7, 100)
    assert (settings.ingest.page_seconds, settings.search.text) == (8, 9)


def test_naming_another_profile_sets_aside_how_the_corpus_was_built():
    settings = load_settings(["paper"], remembered={"profile": "cpu", "embedder": None})
    assert settings.embedder.model == "Qwen/Qwen3-VL-Embedding-8B"
    assert settings.render.stop_at_references


@pytest.mark.parametrize("encoding", ["utf-8", "utf-8-sig", "utf-16"])
def test_a_file_from_a_windows_editor_reads_like_any_other(tmp_path, encoding):
    (tmp_path / "mine.yaml").write_bytes("# café\r\nrender:\r\n  dpi: 96\r\n".encode(encoding))
    assert load_settings([tmp_path / "mine.yaml"]).render.dpi == 96


@pytest.mark.parametrize(
    ("config", "override", "message"),
    [
        ("cpu", "render.dip=1", "nearest is 'render.dpi'"),
        ("cpu", "dpi=1", "nearest is 'render.dpi'"),
        ("cpu", "render.dpi=high", "render.dpi is wrong"),
        ("cpu", "render.dpi=0", "greater than 0"),
        ("cpu", "render.dpi", "key=value"),
        ("cpu", "profile=tpu", "no profile 'tpu'"),
        ("cuda", "render.dpi=1", "neither a profile"),
    ],
)
def test_a_wrong_setting_is_named(config, override, message):
    with pytest.raises(UsageError, match=message):
        load_settings([config], [override])


@pytest.mark.parametrize("value", ["2024-06-01", "'${'"])
def test_a_value_that_no_setting_can_hold_is_named(tmp_path, value):
    (tmp_path / "mine.yaml").write_text(f"reader: {{extra_body: {{version: {value}}}}}")
    with pytest.raises(UsageError, match=r"reader\.extra_body\.version"):
        load_settings([tmp_path / "mine.yaml"])
