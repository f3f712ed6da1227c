import json
import os
import shutil
import sys
from types import SimpleNamespace

import numpy as np
import pytest
import torch
from PIL import Image
from safetensors.torch import load_file, save_file
from transformers import AutoModel, AutoProcessor

from drpixel.api import open_corpus
from drpixel.config.corpus import EmbedderSettings
from drpixel.corpus.batch import Batch
from drpixel.corpus.records import VectorSpace
from drpixel.corpus.snapshot import Snapshot
from drpixel.corpus.tables import page_rows
from drpixel.documents.page import Block
from drpixel.errors import DrpixelError
from drpixel.index.embedding import embed
from drpixel.index.vector_spaces import encoder_of, new_space
from drpixel.ingestion.reindex import reindex
from drpixel.models.encoders import Encoder, load_encoder
from drpixel.models.images import decode, fit
from drpixel.models.loading import model_folder
from tests.library import Library
from tests.tiny_qwen import tiny_qwen3_vl

pytestmark = pytest.mark.slow

PAGES = ("Lava pours from the crater. " * 12, "The striker scored.", "\n\n\nKnead the dough. " * 2)


@pytest.fixture(scope="module")
def qwen(tmp_path_factory):
    return tiny_qwen3_vl(tmp_path_factory.mktemp("qwen"))


def forward_passes(folder, images):
    processor, model = AutoProcessor.from_pretrained(folder), AutoModel.from_pretrained(folder, dtype=torch.float32)
    if hasattr(processor.image_processor, "do_image_splitting"):
        processor.image_processor.do_image_splitting = False
    for image in images:
        message = {"role": "user", "content": [{"type": "image", "image": image}]}
        inputs = processor.apply_chat_template([message], tokenize=True, return_dict=True, return_tensors="pt")
        with torch.inference_mode():
            yield torch.nn.functional.normalize(model(**inputs).last_hidden_state[0, -1], dim=0).numpy()


def test_page_images_are_embedded_through_ray_and_lance(library, qwen):
    library.write("a.pdf", *PAGES)
    library.ingest()
    assert reindex(*open_corpus(library.uri, overrides=f"embedder.model={qwen}")) == 3
    searcher = library.searcher()
    images = [searcher.page("a", page).image for page in (1, 2, 3)]
    stored = Snapshot(library.corpus).vectors["image"].to_table().sort_by("key")["vector"].to_pylist()
    direct = list(forward_passes(qwen, [fit(decode(image), 602_112) for image in images]))
    assert np.allclose(stored, direct, atol=1e-3)
    assert not np.allclose(direct[0], direct[1], atol=1e-3)
    assert [searcher.search("crater", 1, image=image)[0].page for image in images] == [1, 2, 3]
    # The model cannot find a page from words, and must not spoil what BM25 finds.
    assert [searcher.search(f"{word} <image><|image_pad|>", 1)[0].page for word in ("lava", "striker", "dough")] == [
        1,
        2,
        3,
    ]


def test_a_real_chat_model_encodes_a_page_as_its_last_token():
    folder, image = (
        model_folder("HuggingFaceTB/SmolVLM-256M-Instruct"),
        Image.effect_noise((600, 300), 60).convert("RGB"),
    )
    vectors = load_encoder(EmbedderSettings(str(folder))).images([image])
    assert np.allclose(vectors, list(forward_passes(folder, [image])), atol=1e-3)


def test_a_vector_does_not_depend_on_its_batch(qwen):
    encoder = load_encoder(EmbedderSettings(str(qwen)))
    images = [Image.effect_noise(size, 60).convert("RGB") for size in [(300, 90), (8, 8), (2000, 4), (200, 400)]]
    assert np.allclose(encoder.images(images), [encoder.images([image])[0] for image in images], atol=1e-5)
    assert np.allclose(encoder.queries(PAGES), [encoder.queries([text])[0] for text in PAGES], atol=1e-5)


def test_the_quantised_default_agrees_with_its_original():
    quantised = load_encoder(EmbedderSettings()).passages(PAGES)
    original = load_encoder(EmbedderSettings("sentence-transformers/all-MiniLM-L6-v2"))
    assert not original.takes_images
    assert (quantised * original.passages(PAGES)).sum(1).min() > 0.97


def test_other_weights_under_the_same_name_are_refused_and_so_are_weights_that_give_nan(qwen, tmp_path):
    folder = shutil.copytree(qwen, tmp_path / "model")
    space = new_space(EmbedderSettings(str(folder)))
    weights = {name: weight.clone() for name, weight in load_file(folder / "model.safetensors").items()}
    for spoil, message in [(lambda weight: weight.flip(0), "not those that"), (lambda weight: weight / 0, "finite")]:
        save_file({name: spoil(weight) for name, weight in weights.items()}, folder / "model.safetensors")
        with pytest.raises(DrpixelError, match=message):
            encoder_of(space)


def test_a_vector_that_is_not_finite_fails_only_its_own_document():
    encode = lambda texts, query: np.array([[1, float(text)] for text in texts])  # noqa: E731
    encoder = Encoder(SimpleNamespace(takes_images=False, special_tokens=[], encode=encode), EmbedderSettings())
    pages = page_rows(
        [11, 21, 22, 31], [10, 20, 20, 30], [[Block(text, (0, 0, 1, 1))] for text in ("1", "2", "nan", "3")]
    )
    batch = embed(encoder, VectorSpace("", {}, 2, ["text"], [], {}), Batch(pages))
    assert sorted(batch.vectors["text"]["key"].to_pylist()) == [11, 31] and list(batch.troubles) == [20]


def test_vllm_is_sent_the_models_own_instruction_and_template(qwen, tmp_path, monkeypatch):
    """vLLM needs a GPU, so only what is sent to it is checked."""
    folder, sent = shutil.copytree(qwen, tmp_path / "model"), []
    recipe = {"prompts": {"default": "Describe it."}, "default_prompt_name": "default"}
    (folder / "config_sentence_transformers.json").write_text(json.dumps(recipe))

    def engine(*, runner, **_):
        assert runner == "pooling"
        reply = SimpleNamespace(outputs=SimpleNamespace(embedding=[3, 4]))
        return SimpleNamespace(embed=lambda requests, **_: sent.extend(requests) or [reply] * len(requests))

    monkeypatch.setitem(sys.modules, "vllm", SimpleNamespace(LLM=engine))
    vectors = load_encoder(EmbedderSettings(str(folder), backend="vllm")).images([Image.new("RGB", (90, 90))])
    assert np.allclose(vectors, [[0.6, 0.8]]) and sent[0]["multi_modal_data"]["image"].size == (90, 90)
    assert sent[0]["prompt"] == (
        "<|im_start|>system\nDescribe it.<|im_end|>\n"
        "<|im_start|>user\n<|vision_start|><|image_pad|><|vision_end|><|im_end|>\n<|im_start|>assistant\n"
    )


@pytest.mark.skipif(
    not os.environ.get("DRPIXEL_TEST_QWEN"), reason="set DRPIXEL_TEST_QWEN=1 to fetch and run a 2B model"
)
def test_qwen3_vl_embedding_finds_gold_pages_from_their_images_alone(test_data, tmp_path, ray_cluster):
    library = Library(test_data / "papers", tmp_path / "corpus")
    library.ingest("embedder.model=Qwen/Qwen3-VL-Embedding-2B")
    searcher = library.searcher("search.keywords=0")
    questions = [json.loads(line) for line in (test_data / "questions.jsonl").read_text().splitlines()]
    found = [
        any(
            hit.doc == question["doc"] and hit.page in question["pages"]
            for hit in searcher.search(question["question"], 5)
        )
        for question in questions
    ]
    assert searcher.snapshot().space.skill["image"] >= 0.75
    assert np.mean(found) >= 0.7


def test_a_query_that_names_a_picture_is_only_text(qwen, tmp_path):
    encoder, path = load_encoder(EmbedderSettings(str(qwen))), tmp_path / "secret.png"
    before = encoder.queries([str(path)])
    Image.new("RGB", (64, 64)).save(path)
    assert np.array_equal(encoder.queries([str(path)]), before)
