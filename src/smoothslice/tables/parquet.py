"""A Parquet file, or a folder of them."""

from collections.abc import Iterator, Sequence
from pathlib import Path
from typing import Any

import pyarrow as pa

from smoothslice.tables.table import Reading, Table

_PART_CELLS = 2**22
_BESIDE_PARQUET = (".md", ".txt", ".json", ".yaml", ".crc", ".csv")


def _holds_rows(file: Path) -> bool:
    return not any(part[0] in "._" for part in file.parts) and file.suffix.lower() not in _BESIDE_PARQUET


class ParquetTable(Table):
    def __init__(self, path: Path, reading: Reading) -> None:
        import pyarrow.dataset
        import pyarrow.fs

        root = path.resolve()
        inside = [
            file for file in sorted(root.rglob("*")) if _holds_rows(file.relative_to(root)) and file.is_file()
        ]
        found = pyarrow.dataset.dataset(
            list(map(str, inside if root.is_dir() else [root])),
            partition_base_dir=str(root if root.is_dir() else root.parent),
            format="parquet",
            partitioning="hive",
            filesystem=pyarrow.fs.LocalFileSystem(),
        )
        files = list(found.get_fragments())
        if not files:
            raise ValueError("it is a folder with no Parquet files")
        schemas = [found.schema, *(file.physical_schema for file in files)]
        schema = pa.unify_schemas(schemas, promote_options="permissive")
        names = [name for name in schema.names if not name.startswith("__index_level_")]
        super().__init__(str(path), names, len(names), reading)
        self.parts, self.rows, cells = [], 0, 0
        for file in files:
            keys = pyarrow.dataset.get_partition_keys(file.partition_expression)
            for group in file.row_groups:
                if not self.parts or cells >= _PART_CELLS:
                    self.parts.append([])
                    cells = 0
                self.parts[-1].append((file.path, group.id, keys))
                self.rows, cells = self.rows + group.num_rows, cells + group.num_rows * self.width

    def _batches(self, part: list[Any], positions: Sequence[int]) -> Iterator[list[Any]]:
        import pyarrow.parquet

        names = [(self.names or [])[k] for k in positions]
        for path, group, keys in part:
            with pa.OSFile(path) as source:
                file = pyarrow.parquet.ParquetFile(source, buffer_size=2**16, pre_buffer=False)
                stored = set(file.schema_arrow.names)
                for batch in file.iter_batches(self.batch_rows, [group], [n for n in names if n in stored]):
                    yield [
                        batch[name] if name in stored else pa.repeat(keys.get(name), len(batch))
                        for name in names
                    ]
