"""What an operator can set. Each field is also an environment variable, CANTHUS_<FIELD>."""

import re
from pathlib import Path
from typing import Annotated, Any, Literal

from pydantic import (
    AfterValidator,
    Field,
    FilePath,
    NonNegativeInt,
    PositiveFloat,
    PositiveInt,
    SecretStr,
    ValidationError,
)
from pydantic_settings import BaseSettings, SettingsConfigDict

from canthus.cores import usable_cores
from canthus.datasets.limits import DEFAULT_LIMITS, Limits
from canthus.errors import InvalidInputError
from canthus.pipeline.images import DEFAULT_MAX_PIXELS
from canthus.pipeline.query import SMALLEST_MIN_FACE
from canthus.store.bucket import Home
from canthus.store.loading import default_data_dir
from canthus.store.names import DEFAULT_MODEL

MEGABYTE = 1_000_000
_SECRETS = ("database_url", "store_url", "api_key", "detect_key")


def _shaped(pattern: str, demand: str) -> AfterValidator:
    def check(value: SecretStr | str) -> SecretStr | str:
        text = value if isinstance(value, str) else value.get_secret_value()
        if not re.fullmatch(pattern, text):
            raise ValueError(demand)
        return value

    return AfterValidator(check)


Keys = Annotated[
    SecretStr,
    _shaped(r"(\s*[!-+\--~]+\s*(,|$))+", "a key is ASCII without spaces, and commas part keys"),
]


class Settings(BaseSettings):
    model_config = SettingsConfigDict(env_prefix="CANTHUS_", env_ignore_empty=True, frozen=True)

    data_dir: Annotated[Path, AfterValidator(Path.expanduser)] = Field(
        default_factory=default_data_dir
    )
    store_url: Annotated[str, _shaped(r"s3://[^/@]+(/.*)?", "write s3://bucket/prefix")] | None = (
        None
    )
    database_url: (
        Annotated[
            SecretStr,
            _shaped(
                r"postgres(ql)?(\+psycopg)?://.+", "write postgresql://user:password@host/name"
            ),
        ]
        | None
    ) = None
    model: str = DEFAULT_MODEL
    yunet: FilePath | None = None
    threads: PositiveInt = Field(default_factory=usable_cores)

    host: str = "127.0.0.1"
    port: int = Field(8000, ge=0, le=65535)
    api_key: Keys | None = None
    detect_key: Keys | None = None
    log_level: Literal["debug", "info", "warning", "error"] = "info"
    log_format: Literal["json", "text"] | None = None
    access_log: bool = True
    refresh_seconds: PositiveFloat | None = None
    shutdown_seconds: PositiveInt = 30

    no_worker: bool = False
    training_priority: Literal["idle", "normal"] = "idle"
    worker_timeout_seconds: float = Field(15, ge=2)

    max_image_bytes: PositiveInt = 100 * MEGABYTE
    max_pixels: PositiveInt = DEFAULT_MAX_PIXELS
    max_boxes: PositiveInt = 1000
    smallest_min_face: float = Field(SMALLEST_MIN_FACE, ge=SMALLEST_MIN_FACE, allow_inf_nan=False)
    max_batch_images: PositiveInt = 256
    max_crop_pixels: PositiveInt = 20_000_000
    max_waiting: NonNegativeInt = 64
    max_buffered_bytes: PositiveInt = 512 * MEGABYTE
    max_silence_seconds: PositiveFloat = 60
    max_streams: PositiveInt = 32
    max_model_bytes: PositiveInt = 200 * MEGABYTE
    max_loaded_models: PositiveInt = 8

    max_queued_jobs: PositiveInt = 100
    max_job_samples: PositiveInt = 5_000_000
    max_job_seconds: PositiveFloat = 24 * 3600

    max_dataset_bytes: PositiveInt = 20_000 * MEGABYTE
    max_dataset_unpacked_bytes: PositiveInt = DEFAULT_LIMITS.unpacked_bytes
    max_dataset_files: PositiveInt = DEFAULT_LIMITS.files
    max_dataset_file_bytes: PositiveInt = DEFAULT_LIMITS.file_bytes
    max_dataset_landmarks: PositiveInt = DEFAULT_LIMITS.landmarks
    max_dataset_objects_per_image: PositiveInt = DEFAULT_LIMITS.objects_per_image
    max_dataset_points: PositiveInt = DEFAULT_LIMITS.points

    @property
    def home(self) -> Home:
        """Where models, datasets and keys are kept."""
        return self.store_url or self.data_dir

    @property
    def dataset_limits(self) -> Limits:
        return Limits(**{name: getattr(self, f"max_dataset_{name}") for name in vars(Limits())})

    def as_environment(self) -> dict[str, str]:
        """The variables that give another process these same settings."""
        return {
            f"CANTHUS_{name.upper()}": (
                value.get_secret_value() if isinstance(value, SecretStr) else str(value)
            )
            for name, value in self.model_dump(exclude_none=True).items()
        }


def read_settings(**options: Any) -> Settings:
    """Return the environment's settings, overridden by those `options` that are not None."""
    try:
        return Settings(**{name: value for name, value in options.items() if value is not None})
    except ValidationError as error:
        fault = error.errors()[0]
        name = str(fault["loc"][0])
        verdict = "is malformed" if name in _SECRETS else f"cannot be {fault['input']}"
        raise InvalidInputError(
            f"The setting {name} (CANTHUS_{name.upper()}) {verdict}. {fault['msg']}."
        ) from None
