"""`canthus key`."""

import typer

from canthus.cli.options import DataDir
from canthus.errors import ConflictError
from canthus.store.keys import generated_key


def key(data_dir: DataDir = None) -> None:
    """Print the admin key that the servers generate when CANTHUS_API_KEY is not set."""
    from canthus.settings import read_settings

    settings = read_settings(data_dir=data_dir)
    if settings.api_key is not None:
        raise ConflictError("CANTHUS_API_KEY is set, so that is the key, and none is generated.")
    typer.echo(generated_key(settings.home))
