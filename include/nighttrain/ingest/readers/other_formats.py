"""Recognising the common formats that Nighttrain does not read, to say what to export instead."""

import re

from nighttrain.errors import DataError

_UNPACK = "Unpack it, or compress it with gzip, which is read as it is."
_WITH_PANDAS = "Convert it to Parquet, for example with `pandas.{}(path).to_parquet(...)`."
_QUERY = "Export the table as Parquet or CSV, or query it in a function that data.source names."

# Each format has a pattern for the start of its files, its name, and the advice.
_FORMATS = (
    (rb"ORC(?![ -~\t\r]).{0,64}[\x00-\x08]", "an ORC file", _WITH_PANDAS.format("read_orc")),
    (rb"FEA1\x00", "a Feather file of version 1", _WITH_PANDAS.format("read_feather")),
    (rb"PARE[^ -~\t\r\n]", "an encrypted Parquet file", "Export it without encryption."),
    (rb"SQLite format 3\x00", "an SQLite database", _QUERY),
    (rb".{8}DUCK.\x00\x00\x00", "a DuckDB database", _QUERY),
    (
        rb"\x00\x01\x00\x00Standard (Jet|ACE) DB",
        "an Access database",
        "Export the table as CSV or as an Excel workbook.",
    ),
    (rb"PGDMP[\x00-\x08]|PGCOPY\n\xff", "a PostgreSQL dump", "Export the table with `COPY ... TO ... CSV HEADER`."),
    (rb"(--\s+)+(MySQL|MariaDB|PostgreSQL database) dump", "an SQL dump", f"Load it into a database. {_QUERY}"),
    (rb"\x89HDF\r\n", "an HDF5 file", _WITH_PANDAS.format("read_hdf")),
    (rb"CDF[\x01\x02\x05]", "a NetCDF file", "Convert it to Parquet, for example with xarray's `to_dataframe`."),
    (
        rb"\x93NUMPY|PK\x03\x04.{26}[ -~]{1,99}\.npy",
        "a NumPy file",
        "Save its columns with their names as Parquet or CSV.",
    ),
    (rb"\x80[\x02\x03][c}\]\(]|\x80[\x04\x05]\x95", "a Python pickle", _WITH_PANDAS.format("read_pickle")),
    (
        rb"RD[XA][23]\n|X\n\x00\x00\x00[\x02\x03]",
        "an R data file",
        "Save it with `arrow::write_parquet` or `write.csv`.",
    ),
    (rb"MATLAB \d\.\d MAT-file", "a MATLAB file", "Save it with `parquetwrite` or `writetable`."),
    (rb"<stata_dta>|[\x71-\x73][\x01\x02]\x01\x00", "a Stata file", _WITH_PANDAS.format("read_stata")),
    (rb"\$FL[23]@\(#\)", "an SPSS file", _WITH_PANDAS.format("read_spss")),
    (rb"\x00{12}\xc2\xea\x81\x60|HEADER RECORD\*{7}", "a SAS file", _WITH_PANDAS.format("read_sas")),
    (rb"(?i)(%[^\n]*\n|\s)*@relation\s", "an ARFF file", "Save it as CSV, for example with Weka's CSVSaver."),
    (rb"[-+\d.]+( \d+:[-+\d.e]+){2,} ?\r?\n", "a LIBSVM file", "Save it as Parquet or CSV, with named columns."),
    (rb"SEQ[\x04-\x06]", "a Hadoop sequence file", "Write it as Parquet instead."),
    (rb"%PDF-\d", "a PDF document", "Export the table from its source as CSV."),
    (rb"BZh\d1AY&SY", "a bzip2 file", _UNPACK),
    (rb"\xfd7zXZ\x00", "an xz file", _UNPACK),
    (rb"\x28\xb5\x2f\xfd", "a Zstandard file", _UNPACK),
    (rb"\x04\x22\x4d\x18", "an LZ4 file", _UNPACK),
    (rb"\xff\x06\x00\x00sNaPpY", "a Snappy file", _UNPACK),
    (rb"7z\xbc\xaf\x27\x1c", "a 7-Zip archive", "Unpack it."),
    (rb"Rar!\x1a\x07", "a RAR archive", "Unpack it."),
    (rb".{257}ustar(\x00| {2}\x00)", "a tar archive", "Unpack it."),
    (rb"version https://git-lfs", "a Git LFS pointer", "Fetch the real file with `git lfs pull`."),
)
# The files of these formats start with nothing that marks them.
_ENDINGS = {
    ".snappy": ("a Snappy file", _UNPACK),
    ".deflate": ("a deflate file", _UNPACK),
    ".bson": ("a BSON dump", "Export it as JSON Lines with `mongoexport`."),
    ".dbf": ("a dBase file", "Save it as CSV."),
    ".msgpack": ("a MessagePack file", "Save it as JSON Lines or Parquet."),
}


def refuse_other_format(start: bytes, file_name: str, name: str) -> None:
    """Raise DataError if a file that starts with these bytes has a known format that is not read."""
    found = [(what, advice) for pattern, what, advice in _FORMATS if re.match(pattern, start, re.DOTALL)]
    if re.search(rb"[\x00-\x08]", start):
        found += [known for ending, known in _ENDINGS.items() if file_name.endswith(ending)]
    if found:
        what, advice = found[0]
        raise DataError(f"{name}: expected a table, got {what}, which Nighttrain does not read. {advice}")
