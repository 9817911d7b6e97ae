"""Excel and OpenDocument workbooks. Their XML is spoiled before it is zipped, so that the checksums hold."""

from random import Random
from xml.sax.saxutils import escape

from benchmarks.fuzz.inputs import Files, hostile
from benchmarks.fuzz.inputs.grids import Grid, sound_grid, spoiled_grid, table_input
from benchmarks.fuzz.inputs.mutations import overwrite, replace_one, spoil_bytes, zipped

_RELATIONS = "http://schemas.openxmlformats.org/officeDocument/2006/relationships"
_ATTRIBUTES = (
    *("XFD1048576", "A1048576", "XFD1", "ZZ99999", "A0", "A4294967295", "ZZZZZZZZ1", "A1:XFD1048576", "B2:A1"),
    *("s", "b", "d", "e", "str", "date", "time", "boolean", "1", "2", "3", "16384", "1048576", "4294967295", "-1", ""),
)
_OLD_EXCEL = b"\xd0\xcf\x11\xe0\xa1\xb1\x1a\xe1" + bytes(16) + b"\x3e\0\3\0\xfe\xff\x09\0\6\0" + bytes(1502)


def workbook(random: Random) -> Files:
    grid = sound_grid(random)
    parts = random.choice((_excel, _excel, _open_document))(random, spoiled_grid(random, grid, _cell))
    cells = next(iter(parts))
    for _ in range(random.choice((0, 1, 1, 3))):
        name = random.choice((cells, cells, random.choice(list(parts))))
        parts[name] = replace_one(random, parts[name], r'(?<==")[^"]*', random.choice(_ATTRIBUTES))
    members = {name: hostile.encoded(part) for name, part in parts.items()}
    name, how = random.choice(list(members)), random.random()
    if how < 0.15:
        members[name] = spoil_bytes(random, members[name])
    elif how < 0.18:
        del members[name]
    content = zipped(members)
    if how > 0.98:
        content = overwrite(random, _OLD_EXCEL[:80]) + _OLD_EXCEL[80:]
    elif how > 0.8:
        content = spoil_bytes(random, content)
    return table_input(random, "table.xlsx", content, grid[0][0])


def _cell(random: Random) -> object:
    return random.choice((*hostile.INTEGERS, *hostile.FLOATS)) if random.random() < 0.5 else hostile.text(random)


def _excel(random: Random, grid: Grid) -> dict[str, str]:
    style = random.choice((0, 0, 1, 2, 3))  # Of the first column: plain, a date, a time, a duration.

    def cell(row: int, column: int, value: object) -> str:
        place = f'r="{chr(ord("A") + column)}{row}"'
        if isinstance(value, str):
            return f'<c {place} t="inlineStr"><is><t>{escape(value)}</t></is></c>'
        return f'<c {place} s="{0 if column else style}" t="n"><v>{value}</v></c>'

    rows = "".join(
        f'<row r="{number}">{"".join(cell(number, *pair) for pair in enumerate(row))}</row>'
        for number, row in enumerate(grid, 1)
    )
    sheets = "".join(f'<sheet name="S{n}" sheetId="{n}" r:id="r1"/>' for n in range(random.choice((*[1] * 20, 0, 2))))
    formats = "".join(f'<xf numFmtId="{number}"/>' for number in (0, 14, 21, 46))
    relation = '<Relationships><Relationship Id="r1" Type="{}" Target="{}"/></Relationships>'.format
    return {
        "xl/worksheets/sheet1.xml": f'<worksheet><dimension ref="A1:C17"/><sheetData>{rows}</sheetData></worksheet>',
        "xl/workbook.xml": f'<workbook xmlns:r="{_RELATIONS}"><sheets>{sheets}</sheets></workbook>',
        "xl/styles.xml": f"<styleSheet><cellXfs>{formats}</cellXfs></styleSheet>",
        "xl/sharedStrings.xml": '<sst count="1" uniqueCount="1"><si><t>shared</t></si></sst>',
        "xl/_rels/workbook.xml.rels": relation(f"{_RELATIONS}/worksheet", "worksheets/sheet1.xml"),
        "_rels/.rels": relation(f"{_RELATIONS}/officeDocument", "xl/workbook.xml"),
    }


def _open_document(random: Random, grid: Grid) -> dict[str, str]:
    def cell(value: object) -> str:
        start = '<table:table-cell table:number-columns-repeated="1" office:value-type='
        if isinstance(value, str):
            return f'{start}"string"><text:p>{escape(value)}</text:p></table:table-cell>'
        kind, key = random.choice((*[("float", "value")] * 20, ("date", "date-value"), ("time", "time-value")))
        return f'{start}"{kind}" office:{key}="{value}"/>'

    rows = "".join(
        f'<table:table-row table:number-rows-repeated="1">{"".join(map(cell, row))}</table:table-row>' for row in grid
    )
    return {
        "content.xml": f'<office:document-content><table:table table:name="S">{rows}</table:table>'
        "</office:document-content>",
        "mimetype": "application/vnd.oasis.opendocument.spreadsheet",
        "META-INF/manifest.xml": "<manifest:manifest/>",
    }
