"""DuckDB, kept off the network."""

from typing import Any


def connect() -> Any:
    import duckdb

    settings = {
        "autoinstall_known_extensions": False,
        "autoload_known_extensions": False,
        "temp_directory": "",
    }
    return duckdb.connect(config=dict(settings))  # type: ignore[arg-type]
