"""What the operator can set. Each field is read from the environment as SETPOINT_<NAME>."""

from pathlib import Path
from typing import Annotated, Literal, Self

from pydantic import BeforeValidator, Field, SecretStr, field_validator, model_validator
from pydantic_settings import BaseSettings, NoDecode, SettingsConfigDict

from setpoint.services.tables.options import TableLimits

Queue = Literal["quick", "long"]
QUEUES: tuple[Queue, ...] = ("quick", "long")
MEGABYTE = 2**20

CommaSeparated = Annotated[
    list[str],
    NoDecode,
    BeforeValidator(lambda value: value.replace(",", " ").split() if isinstance(value, str) else value),
]


class Settings(BaseSettings):
    model_config = SettingsConfigDict(env_prefix="SETPOINT_", env_ignore_empty=True, frozen=True)

    data_dir: Path = Field(Path("setpoint-data"), description="Folder of the embedded database.")
    database_url: SecretStr | None = Field(None, description="Postgres, as `postgresql://user:pw@host/db`.")
    broker_url: SecretStr | None = Field(None, description="Redis, as `redis://:pw@host:6379/0`.")

    path_prefix: str = Field(
        "",
        pattern="^(/[A-Za-z0-9_~-][A-Za-z0-9_.~-]*)*$",
        description="The path under which a proxy serves it, as `/setpoint`.",
    )

    quick_jobs: int = Field(2, ge=1, description="Quick jobs that one worker runs at once.")
    long_jobs: int = Field(1, ge=1, description="Long jobs that one worker runs at once.")
    job_cores: int = Field(1, ge=1, description="Cores that one job may use.")
    helpers: int = Field(2, ge=1, description="Uploads, reports and large predictions handled at once.")
    quick_seconds: float = Field(10, gt=0, description="After this, a quick job makes way for those waiting.")
    lease_seconds: float = Field(60, ge=2, description="A worker that is silent for so long loses its job.")

    max_job_seconds: float = Field(3600, gt=0, description="Time limit of a job.")
    max_helper_seconds: float = Field(300, gt=0, description="Time limit of an upload, report or batch.")
    max_memory_mb: int = Field(4096, ge=1, description="Memory limit of a job, upload, report or batch.")
    max_upload_mb: int = Field(256, ge=1, description="Size limit of an upload.")
    max_request_mb: int = Field(64, ge=1, description="Size limit of any other request body.")
    max_rows: int = Field(TableLimits.rows, ge=1, description="Most rows in a dataset.")
    max_columns: int = Field(TableLimits.columns, ge=1, description="Most columns in a dataset.")
    max_cells: int = Field(TableLimits.cells, ge=1, description="Most cells in a dataset.")
    max_queued_jobs: int = Field(1000, ge=1, description="Jobs that one key may have waiting.")

    webhook_hosts: CommaSeparated = Field([], description="Hosts, or `host:port`, that webhooks may go to.")
    webhook_secret: SecretStr | None = Field(
        None, description="Base64 key that signs webhooks: `openssl rand -base64 32`."
    )
    log_level: Literal["DEBUG", "INFO", "WARNING", "ERROR"] = Field("INFO", description="What is logged.")

    @field_validator("path_prefix", mode="before")
    @classmethod
    def _without_final_slash(cls, prefix: str) -> str:
        return prefix.rstrip("/")

    @property
    def table_limits(self) -> TableLimits:
        return TableLimits(self.max_rows, self.max_columns, self.max_cells)

    def slots(self, queue: Queue) -> int:
        return {"quick": self.quick_jobs, "long": self.long_jobs}[queue]

    @model_validator(mode="after")
    def _check_pairs(self) -> Self:
        if self.broker_url and not self.database_url:
            raise ValueError("SETPOINT_BROKER_URL needs SETPOINT_DATABASE_URL, which the workers share.")
        if self.webhook_hosts and not self.webhook_secret:
            raise ValueError("SETPOINT_WEBHOOK_HOSTS needs SETPOINT_WEBHOOK_SECRET, to sign with.")
        return self
