"""DuckDB, kept off the network and the disk."""

from typing import Any


def connect() -> Any:
    import duckdb

    extensions = dict.fromkeys(("autoinstall_known_extensions", "autoload_known_extensions"), False)
    return duckdb.connect(config={**extensions, "temp_directory": ""})
