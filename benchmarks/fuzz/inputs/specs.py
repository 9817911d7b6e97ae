"""Specs: their YAML spoiled as text, and their keys and values spoiled as a tree."""

import json
from functools import cache
from random import Random
from typing import Any

import yaml

from benchmarks.fuzz.inputs import OVERRIDES, SPEC, Files, hostile
from benchmarks.fuzz.inputs.mutations import as_saved, replace_one, spoil_bytes, spoil_tree
from nighttrain.spec import Spec
from nighttrain.spec.load import _dotted_keys

_SOUND = (
    """
name: rides
task: regression
schedule: 0 2 * * *
timezone: Europe/Berlin
start_date: '2011-02-01'
data:
  source: rides/{date}/*.csv
  label: cnt
  drop: [casual]
  types: {hr: category}
  date_format: '%d/%m/%Y'
  encoding: cp1252
  separator: ;
  window_days: 90
  split: {by: time, test_days: 7}
evaluate:
  slices: [season, {column: age, edges: [30, 60]}]
  limits: {rmse: {max: 50}}
""",
    """
name: churn
task: classification
data: {source: data.csv, label: left}
model: {kind: mlp, hidden: [64, 32]}
train:
  epochs: 30
  tune: {trials: 4, learning_rate: {min: 0.001, max: 0.1}, hidden: [[8], [4, 4]]}
  vertex: {project: my-project, region: us-central1, image: my-image, labels: {team: ml}}
push:
  vertex_registry: true
  checks: ['steps:check', {function: 'steps:tell', with: {result: {from: check}}}]
""",
    """
name: pets  # A comment.
task: detection
data:
  source: photos
  image_size: [96, 96]
export: {quantization: [float16, int8]}
report:
  notify: {email: a@example.com}
airflow:
  tensorflow: {executor_config: {a: [1]}}
""",
)
_TOKENS = (
    *("&a ", "*a", "<<: ", "? ", ": ", "- ", "!!binary ", "!!set ", "!!null ", "!!python/name:x ", "! ", "!<%ff> "),
    *("---\n", "...\n", "%YAML 9.9\n", "%TAG ! %c3\n", "|", ">9", "[", "]", "{", "}", "#", "'", '"', "\t", "\n", "\r"),
    *("\x85", "\u2028", "\ufeff", "\u00a0", "\0", '"\\ud800"', '"\\UFFFFFFFF"', '"\\0"', "~"),
)
_NEARLY_RIGHT = (
    *("* * * * *", "0 0 31 2 *", "*/0 * * * *", "0 0 L * 5#9", "1-99999999999 * * * *", "H R * * *", "@daily", "@"),
    *("0 0 1W * L", "0-0/0 0 * * 7-0", "\u00b2 * * * *", "Europe", "../UTC", "tzdata.zi", "Etc/GMT+12", "a/" * 400),
    *(
        "{date:%}",
        "{date:%Y%m%d}{date}",
        "{date",
        "gs://",
        "x://y",
        "example:",
        "a:b",
        "a.b:",
        "%d%d%Y",
        "%Y%",
        "%Y%Z%z",
    ),
    *("hex", "idna", "punycode", "undefined", "utf-7", "unicode_escape", "mbcs", "tab", "time", "generation", "resnet"),
)
_KEYS = tuple(_dotted_keys(Spec))
_SPEC_TOKENS = tuple(map(hostile.encoded, _TOKENS))


def text(random: Random) -> Files:
    content = random.choice(_SOUND)
    if random.random() < 0.5:
        return {SPEC: spoil_bytes(random, content.encode(), _SPEC_TOKENS)}
    content = replace_one(random, content, r"(?<=: )[^\n,{}\[\]]+|\w+(?=:)", hostile_yaml(random))
    return {SPEC: as_saved(random, content, _SPEC_TOKENS)}


def structure(random: Random) -> Files:
    """Valid YAML, in which any key of the spec may hold anything. Some of the harm comes by `--set`."""
    tree = _tree(random.choice(_SOUND))
    key, value = random.choice(_KEYS), _value(random)
    match random.randrange(5):
        case 0:
            key = random.choice((key, key, f"{key}.{hostile.text(random)}", hostile.nested(random, "a.", "a", "")))
            assignment = f"{key}={random.choice((json.dumps(value), hostile_yaml(random)))}"
            return {SPEC: _dumped(tree), OVERRIDES: json.dumps([assignment]).encode()}
        case 1 | 2:
            return {SPEC: _dumped(_with(tree, key.split("."), value))}
    return {SPEC: _dumped(spoil_tree(random, tree, _value))}


def hostile_yaml(random: Random) -> str:
    """What may stand in the place of a value."""
    if random.random() < 0.01:
        levels = random.choice((4, 9, 30))
        first = random.choice(("x", "[]", "x" * 50_000))
        aliases = (f"&k{n + 1} [{', '.join([f'*k{n}'] * 9)}]" for n in range(levels))
        return f"[&k0 {first}, {', '.join(aliases)}]"
    match random.randrange(12):
        case 0:
            return hostile.nested(random, *random.choice((("[", "", "]"), ("{a: ", "1", "}"), ("- ", "1", ""))))
        case 1:
            return random.choice(("&a [*a]", "&a {b: *a}", "&a {*a : 1}", "*missing", "{<<: {a: 1}}", "{[1]: 2}"))
        case 2 | 3 | 4:
            return "".join(random.choices(_TOKENS, k=random.randint(1, 3))) + random.choice(("", "x"))
        case 5 | 6:
            return json.dumps(_value(random))
    return hostile.text(random)


def _value(random: Random) -> object:
    return random.choice(_NEARLY_RIGHT) if random.random() < 0.25 else hostile.value(random)


def _with(tree: Any, path: list[str], value: object) -> object:
    if not path:
        return value
    tree = tree if isinstance(tree, dict) else {}
    return tree | {path[0]: _with(tree.get(path[0]), path[1:], value)}


@cache
def _tree(content: str) -> Any:
    return yaml.safe_load(content)


def _dumped(tree: object) -> bytes:
    """JSON is YAML, and far quicker to write."""
    return json.dumps(tree, ensure_ascii=False).encode(errors="backslashreplace")
