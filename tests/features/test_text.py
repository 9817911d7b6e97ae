from pathlib import Path

import numpy as np
import pandas as pd
import pytest
import tensorflow as tf

import nighttrain
from nighttrain.features.category.portable import as_padded_bytes
from nighttrain.features.text.layers import in_lookup_order, look_up
from nighttrain.features.text.ngrams import ngram_hashes
from tests.project import Project, command, customers, rows_in, summary_of, text
from tests.texts import AWKWARD, FILLERS, KEYWORDS, tickets

pytestmark = pytest.mark.xdist_group("text")


def hashes_of(*texts, size=64):
    runs, words = ngram_hashes(tf.constant(as_padded_bytes([each.encode() for each in texts], size)), 66, 16)
    pairs = zip(runs.numpy(), words.numpy(), strict=True)
    return [(sorted(filter(None, run)), list(filter(None, word))) for run, word in pairs]


@pytest.fixture(scope="module")
def released(tmp_path_factory):
    project = Project(tmp_path_factory.mktemp("tickets"))
    project.write("data.csv", tickets())
    project.write_spec({"label": "subject"}, train={"epochs": 12}, evaluate={"reference": True})
    return project, project.run()


@pytest.mark.parametrize("sentence", ["ab", "one two one", "생애 최고의 영화", "a 🙂 b, ç"])
def test_a_text_has_one_hash_for_each_different_run_of_characters(sentence):
    padded = f" {sentence} "
    expected = [padded[at : at + size] for size in (1, 2, 3, 4) for at in range(len(padded) - size + 1)]

    [(runs, _)] = hashes_of(sentence)

    assert (len(runs), len(set(runs))) == (len(expected), len(set(expected)))


def test_case_width_and_spacing_make_no_difference():
    plain, *others = hashes_of("größe ok да", "GRÖßE  OK\nДА", " größe ｏｋ да ")  # noqa: RUF001

    assert others == [plain, plain]


def test_a_word_has_the_same_hash_wherever_it_stands():
    (_, first), (_, second), (_, anagram) = hashes_of("stop, now", "now... stop!", "pots own")

    assert (first[0], first[1]) == (second[1], second[0])
    assert first[2] != second[2]
    assert not set(first) & set(anagram)


def test_the_vocabulary_finds_its_own_hashes_and_no_others():
    known, unknown = np.split(np.random.default_rng(0).choice(2**30, 4000, replace=False).astype(np.int32) + 1, 2)
    vocabulary = known[in_lookup_order(known)]

    places = look_up(tf.constant(vocabulary), vocabulary.tolist()).numpy()

    assert np.mean(places == np.arange(1, 2001)) > 0.99
    assert not look_up(tf.constant([0, *unknown]), vocabulary.tolist()).numpy().any()


def test_free_text_is_inferred_and_long_names_of_categories_are_not(project):
    rows = tickets().assign(queue=lambda rows: "the queue for " + rows["subject"])
    chinese = ["".join(np.random.default_rng(row).choice(list("我的发票在哪里快递没有到"), 12)) for row in range(600)]
    path = project.write("data.csv", rows.assign(chinese=chinese))

    columns = command("preview", path, "--json").json["columns"]

    assert [column["type"] for column in columns] == ["text", "category", "category", "text"]


def test_init_takes_the_text_for_a_feature_even_in_the_last_column(project):
    path = project.write("data.csv", tickets()[["subject", "message"]])

    assert command("init", path, "--output", project.spec_path).status == 0

    assert (project.spec.data.label, project.spec.data.types) == ("subject", {"message": "text"})


def test_texts_that_differ_only_by_case_or_spacing_share_a_split(project):
    rows = tickets(300)
    project.write(
        "data.csv", pd.concat([rows, rows.assign(message=rows["message"].str.upper().str.replace(" ", "  "))])
    )
    project.write_spec({"label": "subject"})

    examples = project.ingest()

    train, test = (
        {" ".join(row["message"].lower().split()) for row in rows_in(examples, split)} for split in ("train", "test")
    )
    assert test
    assert not train & test


def test_the_shipped_file_routes_tickets_and_agrees_with_keras_on_awkward_text(released):
    project, result = released
    model = nighttrain.Pipeline(project.spec_path, store=project.location).release()
    rows = pd.DataFrame({"message": AWKWARD})

    lite, keras = (model.predict_proba(rows, runtime=runtime) for runtime in ("tflite", "savedmodel"))

    assert result["metrics"]["tflite"]["accuracy"] > 0.95
    np.testing.assert_allclose(lite, keras, atol=1e-4)
    assert list(lite.idxmax(axis=1)[2:]) == ["billing", "login", "delivery", "billing", "delivery", "login"]


def test_the_report_has_the_deciding_words_and_the_reference(released):
    _, result = released
    evaluation = summary_of(result, "evaluate")

    (words,) = (detail for detail in evaluation["details"] if detail["title"].startswith("The words that decide"))

    for subject, listed in words["rows"]:
        assert listed.split(", ")[0] in map(str.lower, KEYWORDS[subject])
    assert evaluation["reference"]["theirs"] > 0.9
    assert "TF-IDF with a linear model" in Path(result["report"]).read_text()


def test_text_beside_other_columns_adds_to_them_and_its_mistakes_name_words(project):
    rows = customers(1500)
    messages = tickets(1500, seed=1)
    rows["left"] = np.where(messages["subject"] == "billing", "yes", rows["left"])
    project.write("data.csv", rows.assign(message=messages["message"]))
    project.write_spec(train={"epochs": 10}, export={"quantization": ["int8", "float16"]})

    result = project.run()

    importance = {each["feature"]: each["value"] for each in result["importance"]}
    assert min(importance["message"], importance["spend"]) > 0.05
    assert [variant["problems"] for variant in summary_of(result, "export")["variants"]][1] == []
    for mistake in summary_of(result, "evaluate")["mistakes"]:
        words = mistake["values"]["words that decided"]
        assert set(filter(None, words.split(", "))) <= set(mistake["values"]["message"].split())


def test_a_change_of_language_or_length_is_drift_and_ordinary_days_are_not(project):
    project.write_spec({"source": "{date}.csv", "label": "subject"})
    for day in range(1, 7):
        project.write(f"2024-03-0{day}.csv", tickets(300, seed=day))
    assert "drifted" not in text(project.run("--date", "2024-03-06", "--until", "validate"))
    russian = {word: "".join(np.roll(list("здравствуйте"), step)) for step, word in enumerate(FILLERS)}
    changed = tickets(300, seed=7)
    changed["message"] = [" ".join(russian.get(word, word) for word in each.split()) for each in changed["message"]]
    project.write("2024-03-07.csv", changed)

    said = text(project.run("--date", "2024-03-07", "--until", "validate"))

    assert '"message (script)" has drifted' in said
    assert '"message (bytes)" has drifted' in said
    assert "of the words are unusual or unseen" in said


def test_longer_texts_on_a_later_night_keep_the_contract(released, tmp_path):
    project = released[0].copy_to(tmp_path / "copy")
    rows = tickets(900, seed=1)
    project.write("data.csv", rows.assign(message=rows["message"] + " thanks" * 40))

    result = project.run("--force")

    assert (result["outcome"], result["contract"]) == ("pushed", 1)


def test_a_release_that_reads_the_text_as_a_category_goes_on_doing_so(project):
    project.write("data.csv", customers(600).assign(message=tickets()["message"]))
    project.write_spec({"types": {"message": "category"}})
    project.run()
    project.write_spec()

    summary = project.ingest("2030-01-01").summary

    assert summary.columns.column("message").type == "category"
    assert "give it the type text in data.types" in " ".join(summary.warnings)


def test_blank_texts_are_no_copies_of_each_other_and_do_not_block_a_release(released, tmp_path):
    project, rows = released[0].copy_to(tmp_path / "copy"), tickets()
    project.write("data.csv", pd.concat([rows, rows[: len(rows) // 6].assign(message=None)]))

    result = project.run()

    assert result["outcome"] in ("pushed", "unchanged")
    assert "test rows have no value in any feature" in text(result)


def test_in_a_file_of_one_column_a_text_with_a_bare_comma_is_not_predicted_from_its_end(released):
    project = released[0]
    project.write("one.csv", "message\ninvoice refund, please\nparcel late\n")

    split, whole = project.predict("one.csv")

    assert (split["prediction"], "expected 1 cell, got 2" in split["error"]) == ("", True)
    assert (bool(whole["prediction"]), whole["error"]) == (True, "")
