"""Read Parquet files."""

from collections.abc import Iterator
from pathlib import Path

from irltt.errors import reading
from irltt.tables.io.formats.items import Item, ReadOptions, numbered


def read_parquet(path: Path, options: ReadOptions) -> Iterator[Item]:
    """Read a record from each row, a batch at a time."""
    from pyarrow import parquet  # slow to import

    with reading(path, "a Parquet file"), parquet.ParquetFile(path) as file:
        records = (record for batch in file.iter_batches(1024) for record in batch.to_pylist())
        for item in numbered(records, f"{path}, "):
            item.record.pop("__index_level_0__", None)  # pandas' row numbers
            yield item
