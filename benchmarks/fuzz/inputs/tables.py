"""CSV, TSV, JSON, Parquet and Arrow."""

import json
from random import Random

import pyarrow as pa
import pyarrow.compute as pc
import pyarrow.ipc
import pyarrow.parquet

from benchmarks.fuzz.inputs import Files, hostile
from benchmarks.fuzz.inputs.grids import LABEL, sound_grid, spoiled_grid, table_input
from benchmarks.fuzz.inputs.mutations import as_saved, overwrite, sometimes_gzipped, spoil_bytes, spoiled_json

_TITLES = ("sep=;", 'sep="', "sep=\u00a7", "sep=\0", "sep=\r", "Report", '"', ",,,", " ", "\ufeff", "<html>")
_COUNTED_TYPES = (
    *(pa.timestamp(unit, zone) for unit in ("s", "ms", "ns") for zone in (None, "Asia/Seoul", "+25:00", "Nowhere")),
    *(pa.duration("s"), pa.duration("ns"), pa.time64("us"), pa.date64(), pa.date32(), pa.time32("ms")),
    *(pa.int64(), pa.uint64(), pa.int8(), pa.uint32(), pa.float16(), pa.float32(), pa.float64()),
)


def delimited(random: Random) -> Files:
    grid = sound_grid(random)
    separator, end = random.choice(",,,\t\t;| "), random.choice(("\n", "\n", "\r\n", "\r"))
    quotes, escaped = random.random() < 0.7, random.choice(('""', '""', '\\"'))

    def spelt(cell: object) -> str:
        text = str(cell)
        return '"{}"'.format(text.replace('"', escaped)) if quotes and set(text) & set(f'{separator}"\r\n') else text

    lines = [separator.join(map(spelt, row)) for row in spoiled_grid(random, grid)]
    if random.random() < 0.1:
        lines.insert(0, random.choice(_TITLES))
    if random.random() < 0.01:
        lines[random.randrange(len(lines))] += (
            random.choice((separator, '"', f'"{separator}"{end}', end, "1", " ")) * 30_000
        )
    if random.random() < 0.002:
        lines = [separator.join(f"{line[:3]}{column}" for column in range(10_001)) for line in lines[:3]]
    content = sometimes_gzipped(random, as_saved(random, end.join(lines) + random.choice((end, ""))))
    return table_input(random, "table.csv", content, grid[0][0])


def json_lines(random: Random) -> Files:
    grid = sound_grid(random)
    header, *body = spoiled_grid(random, grid, hostile.value)
    rows = [dict(zip(map(str, header), row, strict=False)) for row in body] or [{}]
    lines = list(map(json.dumps, rows))
    at = random.randrange(len(rows))
    if random.random() < 0.5:
        lines[at] = spoiled_json(random, rows[at])
    elif random.random() < 0.1:
        lines[at] = json.dumps(hostile.value(random))
    elif random.random() < 0.02:
        lines[at] = json.dumps({"x" * random.choice((1, 100_000)): [0] * 30_000})
    content = sometimes_gzipped(random, as_saved(random, "\n".join(lines)))
    return table_input(random, "table.jsonl", content, grid[0][0])


def json_array(random: Random) -> Files:
    grid = sound_grid(random)
    header, *body = spoiled_grid(random, grid, hostile.value)
    rows = [dict(zip(map(str, header), row, strict=False)) for row in body] or [{}]
    items = [json.dumps(row, indent=random.choice((None, 2))) for row in rows]
    at = random.randrange(len(rows))
    if random.random() < 0.3:
        items[at] = random.choice((spoiled_json(random, rows[at]), json.dumps(hostile.value(random)), ""))
    text = "[" + random.choice((",", ",\n")).join(items) + random.choice(("]", "]", "]", "]\n", "", "][]"))
    return table_input(random, "table.json", sometimes_gzipped(random, as_saved(random, text)), grid[0][0])


def arrow(random: Random) -> Files:
    rows, name = random.choice((0, 1, 12, 12)), random.choice(("x", "date"))
    cells = _only_in_arrow(random, rows) if random.random() < 0.3 else _typed_cells(random, rows)
    table = pa.table([cells, pa.array([row % 2 for row in range(rows)], pa.int8())], [name, LABEL])
    options = pyarrow.ipc.IpcWriteOptions(compression=random.choice((None, None, "lz4", "zstd")))
    buffer, start = pa.BufferOutputStream(), random.choice((pyarrow.ipc.new_file, pyarrow.ipc.new_stream))
    with start(buffer, table.schema, options=options) as writer:
        writer.write_table(table, random.choice((5, 100)))
    content = buffer.getvalue().to_pybytes()
    if random.random() < 0.6:
        content = random.choice((overwrite, overwrite, spoil_bytes))(random, content)
    return table_input(random, "table.arrow", content, name)


def _only_in_arrow(random: Random, rows: int) -> pa.Array:
    """Of a type that Parquet cannot hold."""
    numbers, texts = pa.array(range(rows), pa.int32()), pa.array(["a"] * rows, pa.string())
    return random.choice(
        (
            pc.run_end_encode(texts),
            texts.cast(pa.string_view()),
            pa.array([(1, 2, 3)] * rows, pa.month_day_nano_interval()),
            pa.array([[1, 2]] * rows, pa.list_view(pa.int8())),
            pa.UnionArray.from_sparse(pa.array([row % 2 for row in range(rows)], pa.int8()), [numbers, texts]),
        )
    )


def parquet(random: Random) -> Files:
    rows, name = random.choice((0, 1, 12, 12)), random.choice(("x", "date"))
    names = [name if random.random() < 0.85 else _storable(hostile.text(random)), LABEL]
    table = pa.table([_typed_cells(random, rows), pa.array([row % 2 for row in range(rows)], pa.int8())], names)
    if random.random() < 0.003:  # One long text that the file holds once, and 100,000 rows that point to it.
        table = pa.table({name: pa.DictionaryArray.from_arrays([0] * 100_000, ["x" * 70_000])})
        return table_input(random, "table.parquet", parquet_bytes(table, store_schema=random.random() < 0.5), name)
    compression = random.choice(("none", "none", "snappy", "zstd"))
    content = parquet_bytes(
        table,
        row_group_size=random.choice((5, 100)),
        compression=compression,
        use_dictionary=random.random() < 0.5,
        use_deprecated_int96_timestamps=random.random() < 0.3,
    )
    if random.random() < 0.6:
        content = random.choice((overwrite, overwrite, spoil_bytes))(random, content)
    return table_input(random, "table.parquet", content, name)


def parquet_bytes(table: pa.Table, **options: object) -> bytes:
    buffer = pa.BufferOutputStream()
    pyarrow.parquet.write_table(table, buffer, **options)
    return buffer.getvalue().to_pybytes()


def _typed_cells(random: Random, rows: int, depth: int = 0) -> pa.Array:
    """Of any type that Parquet can hold, with values at its edges."""
    match random.randrange(10 if depth < 2 else 7):
        case 0 | 1 | 2:
            kind = random.choice(_COUNTED_TYPES)
            counts = [hostile.integer(random, kind.bit_width) if random.random() < 0.2 else row for row in range(rows)]
            if kind == pa.timestamp("s", getattr(kind, "tz", None)):  # Parquet stores them as milliseconds.
                counts = [count // 2000 for count in counts]
            return pa.array(counts, f"int{kind.bit_width}").view(kind)
        case 3:
            return pa.array([random.choice((*hostile.FLOATS, None)) for _ in range(rows)], pa.float64())
        case 4:
            cells = pa.array([hostile.encoded(hostile.text(random)) for _ in range(rows)], pa.binary())
            return random.choice((cells, cells.view(pa.string()), cells.view(pa.string()).dictionary_encode()))
        case 5:
            kind = random.choice((pa.decimal128(38, 0), pa.decimal128(38, 37), pa.decimal256(76, 2), pa.uuid()))
            numbers = (
                hostile.integer(random, 120).to_bytes(kind.byte_width, "little", signed=True) for _ in range(rows)
            )
            return pa.Array.from_buffers(kind, rows, [None, pa.py_buffer(b"".join(numbers))])
        case 6:
            cell = random.choice((None, True, b"\x89PNG", "a.png", _storable(hostile.text(random))))
            return pa.array([cell] * rows)
        case 7:
            return pa.ListArray.from_arrays(range(0, 2 * rows + 1, 2), _typed_cells(random, 2 * rows, depth + 1))
        case 8:
            names = [_storable(hostile.text(random)), "a"]
            return pa.StructArray.from_arrays([_typed_cells(random, rows, depth + 1) for _ in names], names)
    keys = pa.array(["k"] * rows, pa.string())
    return pa.MapArray.from_arrays(range(rows + 1), keys, _typed_cells(random, rows, depth + 1))


def _storable(text: str) -> str:
    return text.encode(errors="replace").decode()
