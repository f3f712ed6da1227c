import httpx2
import pytest

from drpixel.config import load_settings, with_model
from drpixel.config.chat import ChatSettings
from drpixel.errors import UsageError
from drpixel.models.chat import ChatError, Message, open_chat
from drpixel.models.chat.api_keys import is_openai
from tests.scripted import Refusal, ScriptedEndpoint

HELLO = [Message("user", ("Hello",))]


@pytest.fixture(autouse=True)
def account(monkeypatch):
    for name in ("API_KEY", "ADMIN_KEY", "ORG_ID", "PROJECT_ID"):
        monkeypatch.setenv(f"OPENAI_{name}", f"secret-{name}")
    monkeypatch.setenv("OPENAI_CUSTOM_HEADERS", "X-Gateway-Key: secret-gateway\nAuthorization: Bearer secret-other")
    monkeypatch.setenv("MY_KEY", "mine")


@pytest.mark.parametrize("role", ["reader", "judge", "teacher"])
def test_another_host_gets_only_the_key_that_is_named_for_it(role):
    with ScriptedEndpoint([Refusal(401), "Hi"]) as endpoint:
        unnamed, named = (load_settings((), with_model((), "m", endpoint.url, key, role)) for key in (None, "MY_KEY"))
        with pytest.raises(ChatError, match=f"no key was sent.*--api-key-env NAME.*{role}.api_key_env"):
            open_chat(getattr(unnamed, role)).reply(HELLO)
        open_chat(getattr(named, role)).reply(HELLO)
    assert not any("secret" in str(headers) for headers in endpoint.headers)
    assert endpoint.headers[1]["Authorization"] == "Bearer mine"


def test_the_host_of_openai_base_url_gets_the_account_and_a_redirect_from_it_does_not(monkeypatch):
    with ScriptedEndpoint(["Hi"]) as other:
        moved = Refusal(307, headers={"Location": f"{other.url}/chat/completions"})
        with ScriptedEndpoint([moved]) as own:
            monkeypatch.setenv("OPENAI_BASE_URL", own.url)
            open_chat(own.settings()).reply(HELLO)
    assert own.headers[0]["Authorization"] == "Bearer secret-API_KEY"
    assert own.headers[0]["OpenAI-Organization"] == "secret-ORG_ID"
    assert "secret" not in str(other.headers[0])


def test_only_openais_own_addresses_count_as_its():
    own = ["https://api.openai.com/v1", "https://eu.api.openai.com/v1", "https://API.openai.com:443"]
    others = ["http://api.openai.com", "https://api.openai.com.example.org", "https://api.openai.com@example.org", ""]
    assert [is_openai(httpx2.URL(url)) for url in own + others] == [True] * 3 + [False] * 4


def test_a_key_that_a_file_names_for_one_host_does_not_follow_to_another(tmp_path):
    (both := tmp_path / "both.yaml").write_text("reader: {base_url: 'https://a.example/v1', api_key_env: A}")
    (alone := tmp_path / "alone.yaml").write_text("reader: {api_key_env: A}")

    def key(file, *overrides, url=None, name=None):
        return load_settings([file], with_model(overrides, None, url, name)).reader.api_key_env

    assert key(both) == key(both, url="https://a.example/v2") == key(alone, url="https://b.example") == "A"
    assert key(both, url="https://b.example/v1") is None
    assert key(alone, "reader.base_url=https://c.example", "reader.api_key_env=C", url="https://b.example") is None
    assert (
        key(both, url="https://b.example", name="B")
        == key(both, "reader.api_key_env=B", url="https://b.example")
        == "B"
    )


def test_a_key_in_place_of_its_variable_is_refused_and_not_repeated():
    with pytest.raises(UsageError, match="not a key") as caught:
        ChatSettings(api_key_env="sk-secret")
    assert "secret" not in str(caught.value)
