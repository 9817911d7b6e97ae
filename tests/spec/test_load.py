import codecs
from datetime import UTC, date, datetime, timedelta

import pytest

from nighttrain.errors import SpecError
from nighttrain.spec import load_spec, parse_overrides
from nighttrain.spec.dates import data_date, window
from nighttrain.spec.tasks import TASK_KEYS
from nighttrain.tasks.classification.task import Classification
from nighttrain.tasks.detection.task import Detection
from nighttrain.tasks.generation.task import Generation
from nighttrain.tasks.multilabel.task import MultiLabel
from nighttrain.tasks.registry import scoring_of
from nighttrain.tasks.regression.task import Regression
from tests.forecasts.simulation import TASK as FORECASTING

LEAST = "name: churn\ntask: classification\ndata:\n  source: data.csv\n  label: left\n"


def load(project, text, overrides=None):
    return load_spec(project.write("spec.yaml", text), overrides)


def test_four_keys_make_a_nightly_spec_whose_paths_start_at_its_folder(project):
    spec = load(project, LEAST + "train:\n")
    assert (spec.schedule, spec.timezone, spec.data.split.test) == ("0 2 * * *", "UTC", 0.1)
    assert spec.resolve(spec.data.source) == project.folder / "data.csv"
    assert load(project, LEAST + "schedule: null").schedule is None
    with pytest.raises(ValueError, match="frozen"):
        spec.name = "other"


@pytest.mark.parametrize(
    ("more", "message"),
    [
        ("  lable: x", 'line 6: "data.lable" is not a key. Did you mean "label"?'),
        ("epochs: 3", '"epochs" is not a key. It belongs under train.'),
        ("train: {epochs: many}", 'line 6: train.epochs: expected a whole number, got "many"'),
        ("train: {epochs: 0}", "expected a number greater than 0"),
        ("evaluate: {metric: acuracy}", 'Did you mean "accuracy"? The metrics are "accuracy", "auc"'),
        ("evaluate: {limits: {rmse: {max: 1}}}", '"rmse" is not a metric of classification'),
        ("evaluate: {limits: {auc: {min: 1, max: 0}}}", "no value is at least 1 and at most 0"),
        ("export: {quantization: [flaot16]}", 'Did you mean "float16"?'),
        ("  window_days: 7", "window_days needs dates"),
        ("  split: {test: 0.6, validation: 0.5}", "leave no rows to train on"),
        ("  drop: [Left]", "is the label, so it cannot also be in drop"),
        ("  label: other", '"label" already stands on line 5'),
        ("schedule: nightly", "expected a cron expression"),
        ("timezone: Europe/Berln", 'Did you mean "Europe/Berlin"?'),
        ("model: {function: 'a:b', hidden: [3]}", '"hidden" would be ignored'),
        ("train:\n\tepochs: 3", "Indent with spaces, not tabs."),
        ("a: " + "[" * 30 + "]" * 30, "nested more than 20 levels"),
        ("a: &a [*a]", "Check its aliases"),
        (f"a: [&a {'x' * 100_000}{', *a' * 10}]", "1,000,000 characters"),
        ('  test_source: "a\\0b"', 'without the character \\0, got "a\\x00b"'),
        ("  encoding: punycode", '"punycode" is not a known text encoding'),
        ("  encoding: undefined", '"undefined" is not a known text encoding'),
        ('  separator: "\\0"', "cannot separate cells"),
        ("# " + "x" * 1_000_000, "at most 1,000,000 bytes"),
    ],
    ids=lambda value: value[:24],
)
def test_a_wrong_spec_is_refused_with_the_place_and_the_way_out(project, more, message):
    with pytest.raises(SpecError) as refusal:
        load(project, LEAST + more)
    assert message in str(refusal.value)
    assert "\n" not in str(refusal.value)


def test_an_unknown_key_hides_no_other_error_but_the_key_that_it_was_meant_to_be(project):
    with pytest.raises(SpecError) as refusal:
        load(project, LEAST.replace("source", "sauce") + "  max_skipped: few\ntrain: {epochs: 0}")
    unknown, same_section, other_section = str(refusal.value).splitlines()
    assert '"data.sauce" is not a key' in unknown
    assert "data.max_skipped: expected a number" in same_section
    assert "train.epochs" in other_section


def test_aliases_cannot_blow_a_small_spec_up(project):
    levels = "".join(f"k{n}: &k{n} [{', '.join([f'*k{n - 1}'] * 9)}]\n" for n in range(1, 12))
    with pytest.raises(SpecError, match="expands past"):
        load(project, "k0: &k0 x\n" + levels)


def test_values_mean_what_was_typed_whatever_yaml_would_guess(project):
    spec = load(project, LEAST + "  drop: [no, 010]\ntrain: {learning_rate: 1e-3}\nevaluate: {metric: AUC}")
    assert (spec.data.drop, spec.train.learning_rate, spec.evaluate.metric) == (("no", "010"), 0.001, "auc")


@pytest.mark.parametrize(
    "saved", [codecs.BOM_UTF8 + LEAST.encode(), LEAST.encode("utf-16"), LEAST.replace("\n", "\r\n")]
)
def test_a_spec_saved_on_windows_is_the_same_spec(project, saved):
    assert load(project, saved) == load(project, LEAST)


def test_overrides_are_yaml_and_are_named_in_their_errors(project):
    spec = load(project, LEAST, parse_overrides(["model.hidden=[8, 4]", "train.epochs=2"]))
    assert (spec.model.hidden, spec.train.epochs) == ((8, 4), 2)
    with pytest.raises(SpecError, match=r'The override of train.epoch: .* Did you mean "epochs"'):
        load(project, LEAST, {"train.epoch": 2})


def test_the_data_date_is_the_day_before_in_the_specs_time_zone(project):
    spec = load(project, LEAST + "timezone: Asia/Seoul")
    assert data_date(spec, None, datetime(2024, 3, 1, 14, 59, tzinfo=UTC)) == date(2024, 2, 29)
    assert data_date(spec, None, datetime(2024, 3, 1, 15, 0, tzinfo=UTC)) == date(2024, 3, 1)
    assert data_date(spec, "2020-01-05", datetime(2024, 3, 1, tzinfo=UTC)) == date(2020, 1, 5)


@pytest.mark.parametrize(
    ("asked", "message"),
    [
        (str(datetime.now(UTC).date() + timedelta(2)), "after today"),
        ("2010-12-31", "before the start_date"),
        ("1.3.24", "Expected a date"),
    ],
    ids=["future", "early", "misspelt"],
)
def test_a_data_date_out_of_bounds_is_refused(project, asked, message):
    with pytest.raises(SpecError, match=message):
        data_date(load(project, LEAST + "start_date: 2011-01-01"), asked)


def test_late_labels_move_the_whole_window_back(project):
    spec = load(project, LEAST + "  date_column: day\n  window_days: 7\n  label_delay_days: 30")
    assert str(window(spec, date(2024, 3, 31))) == "from 2024-02-24 to 2024-03-01"


def test_the_spec_knows_the_metrics_that_each_task_computes():
    tasks = [Classification(classes=("a", "b"), counts=(1, 1), positive=1), Regression(mean=0, deviation=1)]
    tasks += [Detection(classes=(), counts=(), most_objects=1), Generation(classes=(), shape=(), mean_image="")]
    tasks += [MultiLabel(classes=("a", "b"), shares=(0.5, 0.5), thresholds=(0.5, 0.5))]
    tasks += [FORECASTING]
    computed = {name: set() for name in TASK_KEYS}
    for task in tasks:
        computed[task.name_in_spec] |= set(scoring_of(task).metrics())
    assert computed == {name: set(keys.metrics) for name, keys in TASK_KEYS.items()}
