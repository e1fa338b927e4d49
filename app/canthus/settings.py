"""What an operator can set. Each field is also an environment variable, CANTHUS_<FIELD>."""

import logging
import os
from pathlib import Path
from typing import Annotated, Any, Literal

from pydantic import AfterValidator, Field, FilePath, PositiveFloat, PositiveInt, ValidationError
from pydantic_settings import BaseSettings, SettingsConfigDict

from canthus.datasets.limits import DEFAULT_LIMITS, Limits
from canthus.errors import InvalidInputError
from canthus.pipeline.images import DEFAULT_MAX_PIXELS
from canthus.store.loading import default_data_dir
from canthus.store.names import DEFAULT_MODEL

MEGABYTE = 1_000_000


def _usable_cores() -> int:
    if hasattr(os, "sched_getaffinity"):  # Linux only; it sees a container's CPU set.
        return len(os.sched_getaffinity(0))
    return os.cpu_count() or 1


class Settings(BaseSettings):
    model_config = SettingsConfigDict(env_prefix="CANTHUS_", env_ignore_empty=True, frozen=True)

    data_dir: Annotated[Path, AfterValidator(Path.expanduser)] = Field(
        default_factory=default_data_dir
    )
    model: str = DEFAULT_MODEL
    yunet: FilePath | None = None
    threads: PositiveInt = Field(default_factory=_usable_cores)

    host: str = "127.0.0.1"
    port: int = Field(8000, ge=0, le=65535)
    log_level: Literal["debug", "info", "warning", "error"] = "info"
    access_log: bool = False
    refresh_seconds: PositiveFloat = 0.1

    no_worker: bool = False
    training_priority: Literal["idle", "normal"] = "idle"

    max_image_bytes: PositiveInt = 100 * MEGABYTE
    max_pixels: PositiveInt = DEFAULT_MAX_PIXELS
    max_boxes: PositiveInt = 1000
    max_model_bytes: PositiveInt = 200 * MEGABYTE
    max_loaded_models: PositiveInt = 8

    max_dataset_bytes: PositiveInt = 20_000 * MEGABYTE
    max_dataset_unpacked_bytes: PositiveInt = DEFAULT_LIMITS.unpacked_bytes
    max_dataset_files: PositiveInt = DEFAULT_LIMITS.files
    max_dataset_file_bytes: PositiveInt = DEFAULT_LIMITS.file_bytes
    max_dataset_landmarks: PositiveInt = DEFAULT_LIMITS.landmarks
    max_dataset_objects_per_image: PositiveInt = DEFAULT_LIMITS.objects_per_image
    max_dataset_points: PositiveInt = DEFAULT_LIMITS.points

    @property
    def dataset_limits(self) -> Limits:
        return Limits(**{name: getattr(self, f"max_dataset_{name}") for name in vars(Limits())})

    def as_environment(self) -> dict[str, str]:
        """The variables that give another process these same settings."""
        fields = self.model_dump(exclude_none=True)
        return {f"CANTHUS_{name.upper()}": str(value) for name, value in fields.items()}


def read_settings(**options: Any) -> Settings:
    """Return the environment's settings, overridden by those `options` that are not None."""
    try:
        return Settings(**{name: value for name, value in options.items() if value is not None})
    except ValidationError as error:
        fault = error.errors()[0]
        name = str(fault["loc"][0])
        raise InvalidInputError(
            f"The setting {name} (CANTHUS_{name.upper()}) cannot be {fault['input']}. "
            f"{fault['msg']}."
        ) from None


def configure_logging(settings: Settings) -> None:
    logging.basicConfig(format="%(asctime)s %(levelname)s %(message)s")
    logging.getLogger("canthus").setLevel(settings.log_level.upper())
